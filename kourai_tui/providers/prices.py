"""What a call cost and how large a model's context is, from tables that need no network."""

from collections.abc import Mapping
from typing import Any

from kourai_tui.providers.catalog import Service
from kourai_tui.providers.wire import Tokens
from kourai_tui.state.settings import Price

_TOKENS_PER_PRICE = 1_000_000


class ModelPricing:
    """The prices of one model. After `load`, `window` is its listed context size, or 0."""

    def __init__(self, service: Service, model: str, overrides: Mapping[str, Price]) -> None:
        self._service = service
        self._model = model
        self._user_price = overrides.get(f"{service.name}/{model}") or overrides.get(model)
        self._in_table = False
        self.window = 0

    def load(self) -> None:
        """Look the model up in the `genai-prices` table. It takes a moment, so use a thread."""
        if self._service.local:
            return
        if found := self._look_up(Tokens()):
            self._in_table = True
            self.window = found.model.context_window or 0

    def cost(self, tokens: Tokens) -> float | None:
        """Return the cost in US dollars, or None where it is unknown.

        The user's own price wins, then the provider's figure, then the table's.
        """
        if price := self._user_price:
            cached_price = price.input if price.cached is None else price.cached
            uncached = max(0, tokens.input - tokens.cached)
            input_cost = uncached * price.input + tokens.cached * cached_price
            return (input_cost + tokens.output * price.output) / _TOKENS_PER_PRICE
        if tokens.billed is not None:
            return tokens.billed
        if self._in_table:
            found = self._look_up(tokens)
            return float(found.total_price) if found else None
        return 0.0 if self._service.local or self._service.loopback else None

    def _look_up(self, tokens: Tokens) -> Any:
        """Price the tokens by the table, finding the provider by address or else by name."""
        import genai_prices

        service = self._service
        usage = genai_prices.Usage(
            input_tokens=max(tokens.input, tokens.cached + tokens.cache_written),
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.cache_written,
            output_tokens=tokens.output,
        )
        by_address: dict[str, Any] = {"provider_api_url": service.base_url}
        by_name: dict[str, Any] = {"provider_id": service.prices or service.name}
        for provider in (by_address, by_name):
            try:
                return genai_prices.calc_price(usage, self._model, **provider)
            except (LookupError, ValueError):
                continue
        return None
