"""What a call cost and how large a model's context is, from tables that need no network."""

from collections.abc import Mapping
from typing import Any

from kourai_tui.providers.catalog import Service
from kourai_tui.providers.wire import Tokens
from kourai_tui.state.settings import Price


class ModelPricing:
    """The user's price, else the provider's own figure, else the table's. None is unknown."""

    def __init__(self, service: Service, model: str, overrides: Mapping[str, Price]) -> None:
        self._service = service
        self._model = model
        self._own = overrides.get(f"{service.name}/{model}") or overrides.get(model)
        self._listed = False
        self.window = 0

    def load(self) -> None:
        """Read the table. It takes a moment, so this runs in a thread."""
        if not self._service.local and (found := self._look_up(Tokens())):
            self._listed, self.window = True, found.model.context_window or 0

    def cost(self, tokens: Tokens) -> float | None:
        if price := self._own:
            cached = price.input if price.cached is None else price.cached
            fresh = max(0, tokens.input - tokens.cached) * price.input
            return (fresh + tokens.cached * cached + tokens.output * price.output) / 1e6
        if tokens.billed is not None:
            return tokens.billed
        if self._listed:
            found = self._look_up(tokens)
            return float(found.total_price) if found else None
        return 0.0 if self._service.local or self._service.loopback else None

    def _look_up(self, tokens: Tokens) -> Any:
        import genai_prices

        service = self._service
        usage = genai_prices.Usage(
            input_tokens=max(tokens.input, tokens.cached + tokens.written),
            cache_read_tokens=tokens.cached,
            cache_write_tokens=tokens.written,
            output_tokens=tokens.output,
        )
        by_address: dict[str, Any] = {"provider_api_url": service.base_url}
        for provider in (by_address, {"provider_id": service.prices or service.name}):
            try:
                return genai_prices.calc_price(usage, self._model, **provider)
            except (LookupError, ValueError):
                continue
        return None
