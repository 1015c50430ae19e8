"""Each preset, in front of a mock that sends its app's cache headers and cookies."""

import re
import subprocess
import unittest
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from dataclasses import dataclass
from email.message import Message
from http.client import HTTPConnection

import mock_apps
from loadtest.apps.checks import behind_preset
from loadtest.harness.processes import BINARY
from mock_apps import NO_STORE, USER_CONTEXT, YEAR, mock_app


@dataclass
class Answer:
    status: int
    headers: Message
    text: str

    @property
    def cookies(self):
        return dict(line.partition(";")[0].split("=", 1) for line in self.headers.get_all("Set-Cookie", []))


class PresetTest(unittest.TestCase):
    def start(self, preset, app, **more):
        self.origin = self.enterContext(mock_app(app))
        self.proxy = self.enterContext(behind_preset(preset, self.origin.server_port, more=more))

    def ask(self, target, headers=None, cookie=None, method="GET"):
        fields = {"Host": "site.test", **({"Cookie": cookie} if cookie else {}), **(headers or {})}
        with closing(HTTPConnection("127.0.0.1", self.proxy.port, timeout=10)) as connection:
            connection.request(method, target, headers=fields)
            answer = connection.getresponse()
            return Answer(answer.status, answer.headers, answer.read().decode())

    def purge(self, method, target, headers=None):
        """As an app does, with the proxy's own address as Host."""
        answer = self.ask(target, {"Host": f"127.0.0.1:{self.proxy.port}", **(headers or {})}, method=method)
        self.assertEqual(answer.status, 200, answer.text)

    def renders_for(self, target, headers=None, cookie=None):
        before = self.origin.renders.total()
        self.assertEqual(self.ask(target, headers, cookie).status, 200)
        return self.origin.renders.total() - before

    def assert_hit(self, target, headers=None, cookie=None):
        self.assertEqual(self.renders_for(target, headers, cookie), 0, f"{target} was rendered")

    def assert_rendered(self, target, headers=None, cookie=None):
        self.assertEqual(self.renders_for(target, headers, cookie), 1, f"{target} came from the cache")

    def assert_passed_on(self, target, headers=None, cookie=None):
        for _ in range(3):
            self.assert_rendered(target, headers, cookie)

    def store(self, target, headers=None, cookie=None):
        """A request with cookies may go to the origin untouched, and then only the next one stores the page."""
        for _ in range(2):
            self.ask(target, headers, cookie)
        self.assert_hit(target, headers, cookie)

    def assert_one_render_for_new_visitors(self, target, session_cookie):
        with ThreadPoolExecutor(25) as pool:
            answers = list(pool.map(self.ask, [target] * 25))
        self.assertEqual({answer.status for answer in answers}, {200})
        self.assertEqual(self.origin.renders[target], 1)
        self.assertLessEqual(sum(session_cookie in answer.cookies for answer in answers), 1, "a session was shared")


class Tokens(PresetTest):
    FILES = {"drupal": "/core/misc/a.js", "nextjs": "/_next/static/a.js", "nuxt": "/_nuxt/a.js",
             "rails": "/assets/a.js", "wordpress": "/wp-includes/a.js"}

    def test_every_built_in_credential_header_is_passed_on_for_a_public_page(self):
        for preset in self.FILES:
            explained = subprocess.run([BINARY, "explain", "--all", "--preset", preset, "/"],
                                       stdout=subprocess.PIPE, text=True).stdout
            with self.subTest(preset):
                names = re.search(r"^headers\.credentials: +\[(.*)\]", explained, re.M)[1].replace("*", "A").split(", ")
                self.assertIn("Authorization", names)
                # X-Forwarded-User and the like are dropped unless a trusted proxy sends them.
                self.start(preset, mock_apps.guarded_site, trusted_proxies=["127.0.0.1"])
                self.store("/page")
                for name in names:
                    self.assertEqual(self.ask("/page", {name: "Bearer first"}).text, "for first", name)
                self.assertEqual(self.ask("/page").text, "for everyone")

    def test_the_holder_of_a_token_still_shares_static_files(self):
        for preset, path in {**self.FILES, "mediawiki": "/w/load.php"}.items():
            with self.subTest(preset):
                self.start(preset, mock_apps.guarded_site)
                self.store(path)
                self.assert_hit(path, {"Authorization": "Bearer first"})

    def test_authorization_is_passed_on_where_the_apps_vcl_passes_it(self):
        for preset in ("mediawiki", "shopware"):
            with self.subTest(preset):
                self.start(preset, mock_apps.guarded_site)
                self.store("/page")
                self.assertEqual(self.ask("/page", {"Authorization": "Bearer first"}).text, "for first")

    def test_a_session_of_any_name_is_passed_on_for_a_public_page(self):
        for preset in ("nextjs", "nuxt", "rails", "wordpress"):
            self.start(preset, mock_apps.guarded_site)
            self.store("/page")
            for name in ("sid", "_cs_session", "_sp_admin_session", "_ga_tech_session", "_hjem_session"):
                with self.subTest(preset=preset, cookie=name):
                    self.assertEqual(self.ask("/page", cookie=f"{name}=first").text, "for first")

    def test_laravel_stores_nothing_that_was_made_for_a_token(self):
        self.start("laravel", mock_apps.guarded_site)
        self.assert_passed_on("/page", {"Authorization": "Bearer first"})
        self.assertEqual(self.ask("/page").text, "for everyone")

    def test_a_request_to_revalidate_reaches_nextjs(self):
        self.start("nextjs", mock_apps.guarded_site)
        self.store("/page")
        self.assert_passed_on("/page", {"x-prerender-revalidate": "secret"})


class WordPress(PresetTest):
    def setUp(self):
        self.start("wordpress", mock_apps.wordpress)

    def test_shoppers_never_share_a_graphql_answer(self):
        for target in ("/index.php?graphql&query=customer", "/?graphql=1&query=customer"):
            for shopper in ("Session a", "Session b"):
                self.assertEqual(self.ask(target, {"woocommerce-session": shopper}).text, f"address of {shopper}")
            self.assertEqual(self.ask(target).text, "address of a guest")
            self.assert_passed_on(target)

    def test_a_cart_in_a_header_is_passed_on_at_any_url(self):
        self.store("/shop/")
        for name in ("woocommerce-session", "Cart-Token"):
            self.assert_passed_on("/shop/", {name: "a"})

    def test_each_choice_of_consent_has_a_shared_copy(self):
        self.store("/")
        for cookie in ("wp_consent_marketing=deny", "cmplz_marketing=deny", "cookie_notice_accepted=false",
                       "viewed_cookie_policy=no", "cookielawinfo-checkbox-analytics=no", "moove_gdpr_popup=no"):
            with self.subTest(cookie):
                self.assertEqual(self.ask("/", cookie=f"{cookie}; _ga=1").text, "no tracker")
                self.store("/", cookie=f"{cookie}; _ga=2")
                self.assertEqual(self.ask("/", cookie=f"{cookie}; _ga=3").text, "no tracker")
        self.assertEqual(self.ask("/", cookie="wp_consent_marketing=allow").text, "tracker")
        self.assertEqual(self.ask("/").text, "tracker")

    def test_a_post_as_json_is_not_stored_as_the_page(self):
        self.assertEqual(self.ask("/post/", {"Accept": "application/activity+json"}).text, "an activity")
        self.assertEqual(self.ask("/post/", {"Accept": "text/html,*/*;q=0.8"}).text, "tracker")


class Django(PresetTest):
    def test_a_form_keeps_the_visitors_csrf_token(self):
        self.start("django", mock_apps.django)
        self.store("/news/2026-report/")
        for path in ("/terms/", "/news/2027-open-day/"):
            with self.subTest(path):
                form = self.ask(path, cookie="csrftoken=mine")
                self.assertEqual((form.text, form.cookies), ("form with mine", {"csrftoken": "mine"}))
                self.assertNotEqual(self.ask(path).text, self.ask(path).text)


class Symfony(PresetTest):
    def setUp(self):
        self.start("symfony", mock_apps.symfony)

    def test_a_lookup_of_the_user_context_is_not_stored_as_the_page(self):
        self.ask("/", {"Accept": USER_CONTEXT})
        self.assertEqual(self.ask("/").text, "the page")
        self.assert_hit("/")

    def test_visitors_see_neither_the_hash_nor_the_tags(self):
        self.assertNotIn("X-User-Context-Hash", self.ask("/lookup", {"Accept": USER_CONTEXT}).headers)
        self.assertNotIn("X-Cache-Tags", self.ask("/").headers)
        self.purge("BAN", "/", {"X-Cache-Tags": "(^|,)(news)(,|$)"})
        self.assert_rendered("/")


class Nuxt(PresetTest):
    def setUp(self):
        self.start("nuxt", mock_apps.nuxt)

    def test_only_a_page_with_a_route_rule_is_shared(self):
        self.store("/news/1")
        self.assert_passed_on("/dashboard")

    def test_a_preview_is_passed_on(self):
        self.assert_passed_on("/news/1?preview=true&token=a")

    def test_an_empty_shell_is_not_stored_as_the_page(self):
        self.ask("/news/1", {"x-nuxt-no-ssr": "1"})
        self.assertEqual(self.ask("/news/1").text, "the news")

    def test_members_share_chunks_and_each_file_keeps_its_lifetime(self):
        self.store("/_nuxt/a.js")
        self.assert_hit("/_nuxt/a.js", cookie="nuxt-session=a")
        self.assertEqual(self.ask("/_nuxt/a.js").headers["Cache-Control"], YEAR + ", immutable")
        self.assertIn("max-age=1,", self.ask("/_nuxt/builds/latest.json").headers["Cache-Control"])


class Drupal(PresetTest):
    def setUp(self):
        self.start("drupal", mock_apps.drupal)

    def test_visitors_without_a_session_share_a_page_that_browsers_do_not_keep(self):
        self.store("/node/1")
        self.assert_hit("/node/1", cookie="cookie-agreed=2; _ga=1")
        headers = self.ask("/node/1").headers
        self.assertEqual((headers["Cache-Control"], headers["Cache-Tags"]), ("public, max-age=0", None))

    def test_members_are_passed_on(self):
        self.store("/node/1")
        for cookie in ("SESS0a=1", "SSESS0a=1", "NO_CACHE=Y"):
            self.assert_passed_on("/node/1", cookie=cookie)
        self.assertEqual(self.ask("/node/1", {"Authorization": "Basic YTpi"}).text, "for a member")

    def test_administration_is_passed_on_whatever_it_says(self):
        for path in ("/admin", "/de/admin/content", "/update.php", "/core/install.php", "/system/files/a.pdf"):
            self.assert_passed_on(path)

    def test_members_share_files_that_browsers_keep(self):
        self.store("/core/misc/drupal.js")
        self.assert_hit("/core/misc/drupal.js", cookie="SESS0a=1")
        self.assertEqual(self.ask("/core/misc/drupal.js").headers["Cache-Control"], "max-age=31536000")

    def test_a_ban_of_a_tag_renews_the_page(self):
        self.store("/node/1")
        self.purge("BAN", "/", {"Cache-Tags": "node:1|node_list"})
        self.assert_rendered("/node/1")


class Magento(PresetTest):
    QUERY = "/graphql?query=a"
    WHOLESALE = "PHPSESSID=wholesale-{}; X-Magento-Vary=wholesale"

    def setUp(self):
        self.start("magento", mock_apps.magento)

    def test_new_visitors_cost_one_render_and_share_no_session(self):
        self.assert_one_render_for_new_visitors("/shoes.html", "PHPSESSID")

    def test_a_guest_with_a_session_shares_pages_and_keeps_that_session(self):
        self.store("/shoes.html")
        self.assert_hit("/shoes.html", cookie="PHPSESSID=mine; form_key=a")
        for path in ("/shoes.html", "/hats.html", "/sales/order/history"):
            self.assertEqual(self.ask(path, cookie="PHPSESSID=mine").cookies, {})
        self.assertEqual(self.ask("/sales/order/history", cookie="PHPSESSID=other").text, "orders of other")

    def test_a_customer_group_shares_a_copy_of_its_own(self):
        self.store("/shoes.html", cookie=self.WHOLESALE.format("a"))
        self.assertEqual(self.ask("/shoes.html").text, "retail prices")
        self.assert_hit("/shoes.html", cookie=self.WHOLESALE.format("b"))
        self.assertEqual(self.ask("/shoes.html", cookie=self.WHOLESALE.format("b")).text, "wholesale prices")

    def test_a_page_is_not_stored_under_the_wrong_vary_cookie(self):
        self.assert_passed_on("/shoes.html", cookie="PHPSESSID=wholesale-a")
        self.assertEqual(self.ask("/shoes.html").text, "retail prices")
        self.assert_passed_on("/shoes.html", cookie="X-Magento-Vary=wholesale")
        self.assertEqual(self.ask("/shoes.html", cookie=self.WHOLESALE.format("a")).text, "wholesale prices")

    def test_graphql_has_a_copy_for_each_store_currency_and_cache_id(self):
        choices = [({}, "retail us USD"), ({"Store": "de"}, "retail de USD"),
                   ({"Store": "de", "Content-Currency": "EUR"}, "retail de EUR")]
        for headers, _ in choices:
            self.store(self.QUERY, headers)
        for headers, prices in choices:
            self.assertEqual(self.ask(self.QUERY, headers).text, prices)
        self.assert_rendered(self.QUERY, {"X-Magento-Cache-Id": "other"})

    def test_graphql_never_mixes_the_prices_of_guests_and_customers(self):
        cache_id = {"X-Magento-Cache-Id": "wholesale-us-USD"}
        customers = [{"Authorization": "Bearer wholesale-a"}, {"Cookie": "PHPSESSID=wholesale-a"}]
        for headers in ({}, cache_id):
            for _ in range(2):  # before and after the guests' copy is stored
                for customer in customers * 3:
                    self.assertEqual(self.ask(self.QUERY, {**headers, **customer}).text, "wholesale us USD")
                self.assertEqual(self.ask(self.QUERY, headers).text, "retail us USD")

    def test_what_the_vcl_passes_is_passed_on_whatever_it_says(self):
        for path in ("/customer/account/", "/de/checkout/cart/", "/health_check.php", "/media/a.jpg", "/static/a.js"):
            self.assert_passed_on(path)

    def test_browsers_keep_static_files_and_no_page(self):
        for path, cookie in (("/a.html", None), ("/b.html", "PHPSESSID=mine"), (self.QUERY, None), ("/customer", None)):
            headers = self.ask(path, cookie=cookie).headers
            self.assertEqual((headers["Cache-Control"], headers["X-Magento-Tags"]), (NO_STORE, None), path)
        script = "/static/version1/frontend/Magento_Customer/js/customer-data.js"
        self.store(script)
        self.assert_hit(script, cookie=self.WHOLESALE.format("a"))
        self.assertEqual(self.ask(script).headers["Cache-Control"], YEAR)

    def test_the_menu_is_included_and_rendered_once(self):
        self.store("/")
        self.assertEqual(self.ask("/", cookie="PHPSESSID=mine").text, "retail pricesthe menu")
        self.assertEqual(self.origin.renders["/page_cache/block/esi/blocks/menu/"], 1)

    def test_the_order_of_parameters_and_campaigns_select_no_copy(self):
        self.store("/shoes.html?color=red&size=9")
        self.assert_hit("/shoes.html?size=9&_kx=1&color=red&utm_source=a")

    def test_a_purge_of_a_tag_renews_the_page(self):
        self.store("/shoes.html")
        self.purge("PURGE", "/", {"X-Magento-Tags-Pattern": "((^|,)cat_p_1(,|$))"})
        self.assert_rendered("/shoes.html")


class Shopware(PresetTest):
    WHOLESALE = "session-=wholesale-{}; sw-cache-hash=wholesale"

    def setUp(self):
        self.start("shopware", mock_apps.shopware)

    def test_new_visitors_cost_one_render_and_share_no_session(self):
        self.assert_one_render_for_new_visitors("/shoes", "session-")

    def test_a_guest_with_a_session_shares_pages_and_keeps_that_session(self):
        self.store("/shoes")
        self.assert_hit("/shoes", cookie="session-=mine; timezone=UTC")
        for path in ("/shoes", "/hats"):
            self.assertEqual(self.ask(path, cookie="session-=mine").cookies, {})

    def test_browsers_keep_a_theme_file_for_a_year_and_no_page(self):
        self.store("/theme/a/all.css")
        self.assert_hit("/theme/a/all.css", cookie=self.WHOLESALE.format("a") + "; sw-states=logged-in")
        self.assertEqual(self.ask("/theme/a/all.css").headers["Cache-Control"], YEAR)
        for path, cookie in (("/shoes", None), ("/hats", "session-=mine")):
            headers = self.ask(path, cookie=cookie).headers
            self.assertEqual((headers["Cache-Control"], headers["xkey"]), (NO_STORE, None))

    def test_each_cache_hash_has_a_shared_copy(self):
        self.store("/shoes", cookie=self.WHOLESALE.format("a"))
        self.assertEqual(self.ask("/shoes").text, "retail prices in EUR")
        self.assert_hit("/shoes", cookie=self.WHOLESALE.format("b"))
        self.assertEqual(self.ask("/shoes", cookie=self.WHOLESALE.format("b")).text, "wholesale prices in EUR")
        for name in ("sw-cache-hash", "sw-language-id", "sw-currency-id"):
            self.assert_rendered("/shoes", {name: "other"})

    def test_a_page_is_not_stored_under_the_wrong_cache_hash(self):
        self.assert_passed_on("/shoes", cookie="session-=wholesale-a")
        self.assertEqual(self.ask("/shoes").text, "retail prices in EUR")
        self.assert_passed_on("/shoes", cookie="sw-cache-hash=wholesale")
        self.assertEqual(self.ask("/shoes", cookie=self.WHOLESALE.format("a")).text, "wholesale prices in EUR")

    def test_a_login_a_cart_or_a_chosen_currency_is_passed_on(self):
        self.store("/shoes")
        self.assertEqual(self.ask("/shoes", cookie="session-=a; sw-states=cart-filled").text, "for a")
        self.assert_passed_on("/shoes", cookie="sw-currency=GBP")  # the session has ended, so this page is in euros
        self.assertEqual(self.ask("/shoes", cookie="session-=pound-a; sw-currency=GBP").text, "retail prices in GBP")

    def test_accounts_carts_and_apis_are_passed_on_whatever_they_say(self):
        for path in ("/account", "/en/checkout/cart", "/widgets/checkout/info", "/admin", "/api/a", "/store-api/a"):
            self.assert_passed_on(path)

    def test_each_of_its_purges_renews_the_page(self):
        for purge in (("PURGE", "/", {"xkey": "product-1 product-2"}), ("PURGE", "/shoes"), ("BAN", "/")):
            with self.subTest(purge):
                self.store("/shoes")
                self.purge(*purge)
                self.assert_rendered("/shoes")
