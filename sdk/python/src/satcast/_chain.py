from collections.abc import AsyncIterator

from ._calls import Caller, segment
from ._json import given
from .items import refuse_secrets
from .types import BroadcastResponse, FeesResponse, GetTransactionResponse, HistoryResponse, StatusResponse


class ChainCalls(Caller):
    async def status(self) -> StatusResponse:
        """Says where the chain stands, and which features are on."""
        return await self._call(StatusResponse, "GET", "/v1/status")

    async def fees(self) -> FeesResponse:
        """Says what to pay to be mined within some numbers of blocks."""
        return await self._call(FeesResponse, "GET", "/v1/fees")

    async def broadcast(
        self, tx: str, *more: str, dry_run: bool = False, max_sat_per_kvb: int | None = None
    ) -> BroadcastResponse:
        """Sends a transaction in hex. Several are a package, whose child comes last. Sending again is no error."""
        what = given(package=[tx, *more]) if more else given(hex=tx)
        keys = what | given(dry_run=dry_run, max_sat_per_kvb=max_sat_per_kvb)
        return await self._call(BroadcastResponse, "POST", "/v1/transactions", keys)

    async def get_transaction(self, txid: str, *, block_hash: str | None = None) -> GetTransactionResponse:
        """Finds a transaction. One that is over 144 blocks old needs its block_hash, or a transaction index."""
        path = f"/v1/transactions/{segment(txid)}"
        return await self._call(GetTransactionResponse, "GET", path, given(block_hash=block_hash))

    def history(
        self, *items: str, gap: int | None = None, from_height: int | None = None, limit: int | None = None
    ) -> AsyncIterator[HistoryResponse]:
        """Gives the pages of the items' past. The last has the balance. After a ConflictError, start again."""
        refuse_secrets(items)
        keys = given(items=items, gap=gap, from_height=from_height, limit=limit)
        return self._pages(HistoryResponse, "POST", "/v1/history", keys)
