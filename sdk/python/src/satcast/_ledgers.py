from collections.abc import AsyncIterator, Mapping

from . import types
from ._calls import Caller, segment
from ._json import given
from .items import refuse_secrets


def ledger_path(name: str, rest: str = "") -> str:
    return f"/v1/ledgers/{segment(name)}{rest}"


class LedgerCalls(Caller):
    async def put_ledger(
        self,
        name: str,
        *,
        confirmations: int | None = None,
        gap: int | None = None,
        min_credit_sat: int | None = None,
        idle_days: int | None = None,
    ) -> types.Ledger:
        """Makes a ledger, or changes the settings that are given."""
        keys = given(confirmations=confirmations, gap=gap, min_credit_sat=min_credit_sat, idle_days=idle_days)
        return await self._call(types.Ledger, "PUT", ledger_path(name), keys)

    async def get_ledger(self, name: str) -> types.Ledger:
        """Gives a ledger's settings and size, and says whether it is in sync."""
        return await self._call(types.Ledger, "GET", ledger_path(name))

    def ledgers(self, *, limit: int | None = None) -> AsyncIterator[types.ListLedgersResponse]:
        """Gives the pages of the tenant's ledgers."""
        return self._pages(types.ListLedgersResponse, "GET", "/v1/ledgers", given(limit=limit))

    async def delete_ledger(self, name: str) -> None:
        """Deletes a ledger with its items and payments."""
        await self._call(dict, "DELETE", ledger_path(name))

    async def add_items(
        self, ledger: str, labels: Mapping[str, str], *, from_height: int | None = None, credit_history: bool = False
    ) -> int:
        """Adds up to 100,000 items, each with its label or "", and says how many were new."""
        refuse_secrets(labels)
        items = [{"item": item, "label": label} for item, label in labels.items()]
        keys = given(items=items, from_height=from_height, credit_history=credit_history)
        return (await self._call(types.AddItemsResponse, "POST", ledger_path(ledger, "/items"), keys)).added

    def items(self, ledger: str, *, limit: int | None = None) -> AsyncIterator[types.ListItemsResponse]:
        """Gives the pages of a ledger's items."""
        return self._pages(types.ListItemsResponse, "GET", ledger_path(ledger, "/items"), given(limit=limit))

    async def remove_items(self, ledger: str, *items: str) -> int:
        """Stops watching items, and says how many the ledger had. Their payments stay."""
        refuse_secrets(items)
        keys = given(items=[{"item": item} for item in items])
        return (await self._call(types.RemoveItemsResponse, "POST", ledger_path(ledger, "/items/remove"), keys)).removed

    async def hand_out_address(
        self, ledger: str, label: str, *, descriptor: str | None = None
    ) -> types.HandOutAddressResponse:
        """Gives a label the next unused address of the ledger's wallet, or the one that it has."""
        refuse_secrets([descriptor or ""])
        keys = given(label=label, descriptor=descriptor)
        return await self._call(types.HandOutAddressResponse, "POST", ledger_path(ledger, "/addresses"), keys)

    async def balance(
        self, ledger: str, *, label: str | None = None, address: str | None = None
    ) -> types.GetBalanceResponse:
        """Says what a ledger, a label or an address holds."""
        keys = given(label=label, address=address)
        return await self._call(types.GetBalanceResponse, "GET", ledger_path(ledger, "/balance"), keys)

    def utxos(
        self, ledger: str, *, label: str | None = None, address: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.ListUtxosResponse]:
        """Gives the pages of the coins that nothing spends."""
        keys = given(label=label, address=address, limit=limit)
        return self._pages(types.ListUtxosResponse, "GET", ledger_path(ledger, "/utxos"), keys)

    def payments(
        self, ledger: str, *, label: str | None = None, address: str | None = None, limit: int | None = None
    ) -> AsyncIterator[types.ListPaymentsResponse]:
        """Gives the pages of the payments, all as of one event. After a ConflictError, start again."""
        keys = given(label=label, address=address, limit=limit)
        return self._pages(types.ListPaymentsResponse, "GET", ledger_path(ledger, "/payments"), keys)
