"""Origins that send the cache headers and cookies of the apps that have presets.

Each app is a function from a Request to a Reply. Its docstring names the code whose behaviour it follows.
"""

import secrets
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qs, urlsplit

YEAR = "public, max-age=31536000"
NO_STORE = "no-store, no-cache, must-revalidate, max-age=0"
USER_CONTEXT = "application/vnd.fos.user-context-hash"


@dataclass
class Request:
    path: str
    query: dict[str, list[str]]
    headers: Message
    cookies: dict[str, str]


@dataclass
class Reply:
    text: str
    cache_control: str | None = None
    headers: dict[str, str] = field(default_factory=dict)
    cookies: dict[str, str] = field(default_factory=dict)


def new_session(request, name):
    return {} if name in request.cookies else {name: secrets.token_hex(8)}


def guarded_site(request):
    """Middleware gives a signed-in visitor another page, and the framework still marks that page as shared."""
    signed_in = [name for name in request.headers if request.headers[name].endswith("first")]
    return Reply("for first" if signed_in else "for everyone", "public, s-maxage=600")


def wordpress(request):
    """WordPress sends no cache headers. WooGraphQL, the WP Consent API and ActivityPub are installed."""
    if "graphql" in request.query:
        shopper = request.headers.get("woocommerce-session", "a guest")
        return Reply(f"address of {shopper}", headers={"Content-Type": "application/json"})
    if "activity+json" in request.headers.get("Accept", ""):
        return Reply("an activity", "public, max-age=60", {"Content-Type": "application/activity+json"})
    refused = {"deny", "false", "no"} & set(request.cookies.values())
    return Reply("no tracker" if refused else "tracker")


def django(request):
    """CsrfViewMiddleware: a page with a form keeps the visitor's token, or makes one, and sets it either way."""
    if request.path in ("/terms/", "/news/2027-open-day/"):
        token = request.cookies.get("csrftoken") or secrets.token_hex(8)
        return Reply(f"form with {token}", headers={"Vary": "Cookie"}, cookies={"csrftoken": token})
    return Reply("an article")


def symfony(request):
    """FOSHttpCacheBundle's UserContextListener, which knows a hash lookup by Accept alone."""
    if request.headers.get("Accept") == USER_CONTEXT:
        return Reply("", "public, max-age=900",
                     {"Content-Type": USER_CONTEXT, "X-User-Context-Hash": "guest", "Vary": "Cookie, Authorization"})
    return Reply("the page", "public, s-maxage=600", {"X-Cache-Tags": "news"})


def nuxt(request):
    """Nitro's cached handler for /news/** with `swr`, its static files, and Nuxt's no-ssr middleware."""
    if request.path == "/_nuxt/builds/latest.json":
        return Reply("a build", "public, max-age=1, immutable")
    if request.path.startswith("/_nuxt/"):
        return Reply("a chunk", YEAR + ", immutable")
    if not request.path.startswith("/news/"):
        return Reply("a page without a rule")
    text = "an empty shell" if "x-nuxt-no-ssr" in request.headers else "the news"
    return Reply(text, "s-maxage=60, stale-while-revalidate")


def drupal(request):
    """FinishResponseSubscriber, with the request policies NoSessionOpen and DisallowBasicAuthRequests."""
    if request.path.startswith("/core/misc/"):
        return Reply("a script", "max-age=31536000")
    headers = {"Expires": "Sun, 19 Nov 1978 05:00:00 GMT"}
    if "Authorization" in request.headers or any(name.startswith(("SESS", "SSESS")) for name in request.cookies):
        return Reply("for a member", "must-revalidate, no-cache, private", headers)
    return Reply("for everyone", "max-age=3600, public", {**headers, "Vary": "Cookie", "Cache-Tags": "node:1 rendered"})


def magento(request):
    """Response\\Http's sendVary and setPublicHeaders, and the plugin of GraphQlCache.

    A session or a token whose name starts with "wholesale" is in that customer group.
    """
    if request.path.startswith("/static/"):
        return Reply("a script", YEAR)
    public = "max-age=86400, public, s-maxage=86400"
    cookies = new_session(request, "PHPSESSID")
    customer = request.headers.get("Authorization", "").removeprefix("Bearer ") or request.cookies.get("PHPSESSID", "")
    group = "wholesale" if customer.startswith("wholesale") else "retail"
    if request.path == "/graphql":
        prices = f"{group} {request.headers.get('Store', 'us')} {request.headers.get('Content-Currency', 'USD')}"
        headers = {"Content-Type": "application/json", "X-Magento-Cache-Id": prices.replace(" ", "-")}
        return Reply(prices, public, headers, cookies)
    if group == "wholesale":
        cookies["X-Magento-Vary"] = group
    elif "X-Magento-Vary" in request.cookies:
        cookies["X-Magento-Vary"] = "deleted"
    if request.path == "/sales/order/history":
        return Reply(f"orders of {customer}", NO_STORE, cookies=cookies)
    if request.path.startswith("/page_cache/block/esi/"):
        return Reply("the menu", public, cookies=cookies)
    menu = '<esi:include src="http://site.test/page_cache/block/esi/blocks/menu/" />' if request.path == "/" else ""
    return Reply(f"{group} prices{menu}", public, {"X-Magento-Tags": "store,cat_p_1"}, cookies)


def shopware(request):
    """StorefrontSubscriber's startSession, and CacheResponseSubscriber.

    A session whose name starts with "wholesale" has prices of its own, and one that starts with "pound" a currency.
    """
    if request.path.startswith("/theme/"):
        return Reply("a style", YEAR)
    session = request.cookies.get("session-", "")
    cookies = new_session(request, "session-")
    cache_hash = "wholesale" if session.startswith("wholesale") else ""
    if request.cookies.get("sw-cache-hash", "") != cache_hash:
        cookies["sw-cache-hash"] = cache_hash or "deleted"
    if "sw-states" in request.cookies:
        return Reply(f"for {session}", "no-cache, private", cookies=cookies)
    prices = f"{cache_hash or 'retail'} prices in {'GBP' if session.startswith('pound') else 'EUR'}"
    headers = {"xkey": "product-1 navigation", "sw-invalidation-states": "logged-in,cart-filled"}
    return Reply(prices, "public, s-maxage=7200", headers, cookies)


class Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *_):
        pass

    def handle(self):
        with suppress(ConnectionError):  # herdless hangs up on a refresh that it may not store
            super().handle()

    def do_GET(self):
        url = urlsplit(self.path)
        pairs = (pair.strip().partition("=") for pair in self.headers.get("Cookie", "").split(";"))
        cookies = {name: value for name, _, value in pairs if name}
        with self.server.lock:
            self.server.renders[url.path] += 1
        reply = self.server.app(Request(url.path, parse_qs(url.query, keep_blank_values=True), self.headers, cookies))
        body = reply.text.encode()
        self.send_response(200)
        for name, value in {"Content-Type": "text/html", "Content-Length": len(body), **reply.headers}.items():
            self.send_header(name, value)
        if reply.cache_control:
            self.send_header("Cache-Control", reply.cache_control)
        for name, value in reply.cookies.items():
            self.send_header("Set-Cookie", f"{name}={value}; path=/")
        self.end_headers()
        self.wfile.write(body)


class MockApp(ThreadingHTTPServer):
    request_queue_size = 128

    def __init__(self, app):
        super().__init__(("127.0.0.1", 0), Handler)
        self.app = app
        self.lock = threading.Lock()
        self.renders = Counter()  # by path


@contextmanager
def mock_app(app):
    with MockApp(app) as origin:
        threading.Thread(target=origin.serve_forever, args=[0.01], daemon=True).start()
        try:
            yield origin
        finally:
            origin.shutdown()
