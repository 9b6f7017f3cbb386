"""What the three wire protocols have in common: each is a body builder and a stream reader."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping, Set
from dataclasses import dataclass
from typing import Any, Literal

from kourai_tui.providers.base import Image, Reasoning, Request, Text, Turn

Json = dict[str, Any]


@dataclass
class Tokens:
    """`input` includes the tokens read from and written to the cache."""

    input: int = 0
    output: int = 0
    cached: int = 0
    written: int = 0
    billed: float | None = None


class StreamError(Exception):
    """An error that the server sent inside a reply."""

    def __init__(self, body: object) -> None:
        super().__init__(body)
        self.body = body


class ReplyReader(ABC):
    """Gathers one reply. `stop` stays None until the protocol's end marker has come."""

    def __init__(self) -> None:
        self.tokens = Tokens()
        self.stop: Literal["end", "length", "refusal"] | None = None

    @abstractmethod
    def feed(self, event: Json) -> Iterator[Text | Reasoning]: ...

    @abstractmethod
    def turn(self) -> Turn: ...


@dataclass(frozen=True)
class Wire:
    """`body` takes the request, the model's id and the options that are turned off.

    `options` maps each thing that a server may lack to the words by which it says so.
    The first match is turned off and the request is sent again.
    """

    path: str
    body: Callable[[Request, str, Set[str]], Json]
    reader: Callable[[], ReplyReader]
    options: Mapping[str, str]


def data_url(image: Image) -> str:
    return f"data:{image.media_type};base64,{image.base64}"
