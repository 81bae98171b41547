"""Plain HTTP, for the cluster and for other servers: sessions, TLS, proxies, back-off and errors."""
