"""Validate the proxy settings that HTTP clients read from the environment."""

from urllib.request import getproxies

import httpx2
from routelings.core.errors import SetupError


def check_proxy_variables() -> None:
    """Raise `SetupError` for a proxy URL that would make every new HTTP client raise."""
    proxies = getproxies()
    if "*" in map(str.strip, proxies.get("no", "").split(",")):
        return
    for scheme in ("http", "https", "all"):
        if not (url := proxies.get(scheme)):
            continue
        try:
            httpx2.Proxy(url if "://" in url else f"http://{url}")
        except (ValueError, httpx2.InvalidURL) as error:
            # The URL may contain a password, so the message does not quote it.
            raise SetupError(
                f"{scheme.upper()}_PROXY is not a supported proxy URL.",
                "Write it as http://host:port, https://host:port or socks5://host:port.",
            ) from error
