import base64
import secrets
from collections.abc import AsyncIterator, Mapping, Sequence
from dataclasses import dataclass

import standardwebhooks

from ._calls import Caller, segment
from ._json import decode, given, reading
from .errors import InvalidWebhookError
from .types import LedgerEvent, ListWebhooksResponse, Webhook, WebhookEvents


@dataclass(frozen=True)
class Delivery:
    id: str
    """Skip a delivery whose id you have stored, since a repeat can come late."""
    events: list[LedgerEvent]
    """Set your credit for each `payment_id` to its `credited_sat`. Do not add up `credit_sat`."""


def verify_webhook(secret: str, body: bytes, headers: Mapping[str, str]) -> Delivery:
    """Checks a delivery's signature and age, and reads it. `body` must be the bytes as they came."""
    verifier, lowered = standardwebhooks.Webhook(secret), {name.lower(): value for name, value in headers.items()}
    with reading("the delivery"):
        try:
            payload = verifier.verify(body, lowered)
        except (standardwebhooks.WebhookVerificationError, UnicodeEncodeError) as error:
            raise InvalidWebhookError(str(error)) from error
        return Delivery(lowered["webhook-id"], decode(WebhookEvents, payload["data"]).events)


def _path(name: str) -> str:
    return f"/v1/webhooks/{segment(name)}"


def _new_secret() -> str:
    """The SDK chooses secrets, so that a retry after a lost answer neither loses one nor rotates twice."""
    return "whsec_" + base64.b64encode(secrets.token_bytes(32)).decode()


class WebhookCalls(Caller):
    async def put_webhook(
        self,
        name: str,
        url: str,
        *,
        ledger: str | None = None,
        statuses: Sequence[str] | None = None,
        after: int | None = None,
        after_id: str | None = None,
    ) -> Webhook:
        """Makes a webhook, and then gives its `secret`, or replaces its url, ledger and statuses."""
        keys = given(url=url, ledger=ledger, statuses=statuses, after=after, after_id=after_id)
        return await self._call(Webhook, "PUT", _path(name), keys | given(initial_secret=_new_secret()))

    async def get_webhook(self, name: str) -> Webhook:
        """Says how far a webhook has got, and why it is failing."""
        return await self._call(Webhook, "GET", _path(name))

    def webhooks(self, *, limit: int | None = None) -> AsyncIterator[ListWebhooksResponse]:
        """Gives the pages of the tenant's webhooks."""
        return self._pages(ListWebhooksResponse, "GET", "/v1/webhooks", given(limit=limit))

    async def delete_webhook(self, name: str) -> None:
        """Deletes a webhook. The events stay in their feed."""
        await self._call(dict, "DELETE", _path(name))

    async def rotate_webhook_secret(self, name: str, *, overlap_seconds: int | None = None) -> Webhook:
        """Gives a new `secret`. During the overlap, deliveries are signed with the last one too."""
        keys = given(overlap_seconds=overlap_seconds, secret=_new_secret())
        return await self._call(Webhook, "POST", _path(name) + "/rotate", keys)
