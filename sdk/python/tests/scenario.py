"""The scenario program of sdk/README.md. Its argument is "sync" or "asyncio"."""

import asyncio
import json
import ssl
import sys
import threading
from contextlib import suppress

import httpx

import satcast

TLS = ssl.create_default_context()  # shared, since loading it is most of what a client costs
ERRORS = {
    satcast.RefusedError: "refused",
    satcast.UnauthenticatedError: "unauthenticated",
    satcast.FeedGoneError: "gone",
    satcast.NotFoundError: "not_found",
    satcast.SessionReplacedError: "replaced",
}


def say(**keys):
    print(json.dumps(keys), flush=True)


def say_error(error):
    say(error=ERRORS.get(type(error), "other"), reason=getattr(error, "reason", ""), message=repr(error))


def describe(event):
    match event:
        case satcast.Rewound():
            return {"type": "rewound", **vars(event)}
        case satcast.Retracted():
            return {"type": "retracted", **vars(event)}
    keys = {key: getattr(event, key) for key in ("txid", "index", "is_output", "height")}
    return {"type": "match", "amount_sat": str(event.amount_sat), **keys}


def say_batch(batch):
    events, at = [describe(event) for event in batch.events], batch.checkpoint
    say(events=events, block_hash=at.cursor.block_hash, live=batch.live, checkpoint=at.dumps())


def say_event(e):
    say(seq=str(e.seq), id=e.id, txid=e.txid, status=e.status, label=e.label, credit_sat=str(e.credit_sat))


def say_payments(pages):
    payments = [{"txid": p.txid, "credited_sat": str(p.credited_sat)} for page in pages for p in page.payments]
    say(seq=str(pages[-1].seq), id=pages[-1].id, payments=payments)


def connect(form, command, fetch):
    token = (lambda: fetch(command["token_url"])) if "token_url" in command else command["token"]
    silence = command.get("silence_ms", 30_000) / 1000
    return form(command["servers"], token=token, allow_plaintext_token=True, min_backoff=0.01, silence=silence, ssl=TLS)


def fetch_token(url):
    return httpx.get(url, verify=TLS).raise_for_status().text


def items_of(command):
    return [*command.get("addresses", []), *(satcast.Wallet(**wallet) for wallet in command.get("wallets", []))]


def start(client, command):
    """Returns what the job reads, what prints each of those, and what runs at its end."""
    if command["do"] == "watch":
        checkpoint = satcast.Checkpoint.loads(command["from"]) if "from" in command else None
        return client.watch(*items_of(command), checkpoint=checkpoint, session=command.get("session")), say_batch, None
    if command["do"] == "follow":
        place = {"after": int(command.get("after", 0)), "after_id": command.get("after_id", "")}
        return client.follow(command["ledger"], **place), say_event, None
    pages = []
    return client.payments(command["ledger"]), pages.append, lambda: say_payments(pages)


def run_sync():
    def read(source, each, end):
        try:
            for item in source:
                each(item)
            end()
        except satcast.ClosedError:
            pass
        except Exception as error:
            say_error(error)

    client = source = reader = None
    for command in map(json.loads, sys.stdin):
        if command["do"] == "add":
            source.add(*items_of(command), from_height=command.get("from_height"))
        elif command["do"] == "stop":
            client.close()
            reader.join()
            say(stopped=True)
        else:
            client = connect(satcast.Client, command, fetch_token)
            source, *_ = job = start(client, command)
            reader = threading.Thread(target=read, args=job)
            reader.start()


async def run_asyncio():
    async def read(source, each, end):
        try:
            async for item in source:
                each(item)
            end()
        except Exception as error:
            say_error(error)

    client = source = reader = None
    while line := await asyncio.to_thread(sys.stdin.readline):
        command = json.loads(line)
        if command["do"] == "add":
            source.add(*items_of(command), from_height=command.get("from_height"))
        elif command["do"] == "stop":
            reader.cancel()
            with suppress(asyncio.CancelledError):
                await reader
            await client.aclose()
            say(stopped=True)
        else:
            client = connect(satcast.AsyncClient, command, lambda url: asyncio.to_thread(fetch_token, url))
            source, *_ = job = start(client, command)
            reader = asyncio.create_task(read(*job))


if __name__ == "__main__":
    {"sync": run_sync, "asyncio": lambda: asyncio.run(run_asyncio())}[sys.argv[1]]()
