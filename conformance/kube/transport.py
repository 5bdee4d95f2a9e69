"""The way to an API server: TLS, a proxy and TCP keep-alive, alike for requests and WebSockets."""

import ssl
from typing import Any
from urllib.parse import unquote, urlsplit

_POOL_SIZE = 32
_NO_HOST = "none.invalid"


class Transport:
    def __init__(self, settings: Any, proxy: str) -> None:
        """The settings are the Kubernetes client's. Its own pool takes no TLS context, and drops a proxy's password."""
        import urllib3
        from kubernetes.utils.keepalive import tcp_keepalive_socket_options

        self._tls, self._server_name, self._proxy = _tls(settings), settings.tls_server_name, urlsplit(proxy)
        self._login = self._proxy.username and (unquote(self._proxy.username), unquote(self._proxy.password or ""))
        options: dict[str, Any] = {
            "maxsize": _POOL_SIZE,
            "ssl_context": self._tls,
            "cert_reqs": self._tls.verify_mode,
            "server_hostname": self._server_name,
            "socket_options": tcp_keepalive_socket_options(),  # load balancers forget idle connections
        }
        if self._login:
            options["proxy_headers"] = urllib3.make_headers(proxy_basic_auth=":".join(self._login))
        address = f"{self._proxy.scheme}://{self._proxy.netloc.rpartition('@')[2]}"
        self.pool = urllib3.ProxyManager(address, **options) if proxy else urllib3.PoolManager(**options)

    def websocket_options(self) -> dict[str, Any]:
        name = {"server_hostname": self._server_name} if self._server_name else {}
        return {
            "sslopt": {"context": self._tls, **name},
            # Unless it is given both a proxy and exemptions, the library takes those of the environment.
            "http_proxy_host": self._proxy.hostname or _NO_HOST,
            "http_no_proxy": [_NO_HOST if self._proxy.hostname else "*"],
            "http_proxy_port": self._proxy.port or 80,
            "http_proxy_auth": self._login,
        }


def _tls(settings: Any) -> ssl.SSLContext:
    """It verifies as kubectl does. From Python 3.13, the default context refuses the CAs of older clusters."""
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    tls.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN  # the cluster's CA may be an intermediate one
    tls.hostname_checks_common_name = False
    if not settings.verify_ssl:
        tls.check_hostname, tls.verify_mode = False, ssl.CERT_NONE
    if settings.ssl_ca_cert:
        tls.load_verify_locations(settings.ssl_ca_cert)
    else:
        tls.load_default_certs()
    if settings.cert_file:
        tls.load_cert_chain(settings.cert_file, settings.key_file, password="")
    return tls
