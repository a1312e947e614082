"""An SDK's client, and what has been learnt about the server behind it."""

import contextlib
import importlib
from collections.abc import AsyncIterator, Iterator, Mapping
from typing import Any

import attrs

from judgekit_core import InputError, TryAgain
from judgekit_core.toolkit import Unreachable, describe
from judgekit_judges.providers.address import Address
from judgekit_judges.providers.failures import Failure


@attrs.frozen
class Connection:
    """What a session holds for one model."""

    sdk: Any
    client: Any
    address: Address
    rejected: set[str] = attrs.Factory(set)
    """The parameters that the server has turned out not to take."""
    suspected: dict[str, set[str]] = attrs.Factory(dict)
    """By prompt, those that it complained of. An error may only be quoting the prompt, so they
    count as rejected once that call has succeeded without them."""

    @contextlib.contextmanager
    def translating_errors(self) -> Iterator[None]:
        """Turns the SDK's errors into Failure, Unreachable and TryAgain."""
        import aiohttp

        try:
            yield
        except self.sdk.APIStatusError as error:
            raise Failure(error.body, error.status_code, error.response.headers) from None
        except (self.sdk.APIConnectionError, aiohttp.ClientError) as error:
            root: BaseException = error
            while root.__cause__ and not isinstance(root, aiohttp.ClientError):
                root = root.__cause__
            if isinstance(root, aiohttp.ClientConnectorError | aiohttp.ConnectionTimeoutError):
                why = getattr(root, "strerror", None) or type(root).__name__
                raise Unreachable(f"cannot connect to {self.address.public}: {why}") from None
            raise TryAgain(f"the connection broke: {describe(root)}") from None


@contextlib.asynccontextmanager
async def open_connection(
    package: str,
    client_class: str,
    options: Mapping[str, Any],
    address: Address,
    key: str,
    timeout: float,
) -> AsyncIterator[Connection]:
    try:
        sdk = importlib.import_module(package)
        importlib.import_module("aiohttp")
    except ImportError as error:
        raise InputError(
            f"the {package} provider needs the package {error.name}. In judgekit's checkout, "
            f"run: pip install '.[{package}]'"
        ) from None
    client = getattr(sdk, client_class)(
        api_key=key,
        base_url=address.root,
        default_query=dict(address.query),
        max_retries=0,
        # The session times each call. This bounds the uploads and downloads of batches.
        timeout=sdk.Timeout(max(timeout, 600), connect=5),
        # A proxy from the environment cannot reach this machine's own servers.
        http_client=sdk.DefaultAioHttpClient(auth=address.login, trust_env=not address.is_loopback),
        **options,
    )
    async with client:
        yield Connection(sdk, client, address)
