"""Credits each deposit exactly once. Usage: deposits.py SERVER DATABASE ADDRESS ACCOUNT"""

import sqlite3
import sys

import satcast

server, database, address, account = sys.argv[1:]
db = sqlite3.connect(database)
db.execute("CREATE TABLE IF NOT EXISTS journal (seq INTEGER PRIMARY KEY, id, account, payment_id, amount)")
seq, event_id = db.execute("SELECT seq, id FROM journal ORDER BY seq DESC").fetchone() or (0, "")

with satcast.Client(server) as client:
    client.put_ledger("deposits", confirmations=1)  # With real money, leave this at its default of 6.
    client.add_items("deposits", {address: account})
    for event in client.follow("deposits", after=seq, after_id=event_id):
        with db:  # One row is both the credit and the place, so a crash keeps both or neither.
            row = event.seq, event.id, event.label, event.payment_id, event.credit_sat
            db.execute("INSERT INTO journal VALUES (?, ?, ?, ?, ?)", row)
        if event.credit_sat:  # It is negative if a reorg has undone a deposit.
            (total,) = db.execute("SELECT sum(amount) FROM journal WHERE account = ?", [event.label]).fetchone()
            print(f"{event.label}: {event.credit_sat:+} sat, {total} in all", flush=True)
