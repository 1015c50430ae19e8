"""Strangers, members and programs with API keys visit an app through herdless, under each of several settings."""

import hashlib
import hmac
import itertools
import random
import re
import secrets
import subprocess
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any
from urllib.parse import urlencode

from loadtest.apps.comparison import HOST, Comparison, Request, Visitor
from loadtest.apps.installs import INSTALLS
from loadtest.harness.client import BROWSER
from loadtest.harness.processes import BINARY, Server, free_port, herdless, running
from loadtest.harness.report import Targets, print_table

PASSWORD = secrets.token_hex(12)
MEMBERS = ["member-a", "member-b", "editor"]
ARTICLES = ["alder", "birch", "cedar", "elm", "fir", "hazel"]
TAIL = ["-".join(words) for words in itertools.permutations(ARTICLES, 3)]  # names for 120 seldom read articles
ANY = {"Accept": "*/*"}
JSON = {"Accept": "application/json"}
BROWSER_HEADERS = {**dict(line.split(": ") for line in BROWSER), "Accept-Encoding": "gzip"}
LIBRARY_HEADERS = {"User-Agent": "python-requests/2.32.3", "Accept": "*/*", "Accept-Encoding": "gzip"}
STRANGERS, FAULTS_SHOWN = 40, 5
Proxy = Callable[[], AbstractContextManager[Server]]


@dataclass(frozen=True)
class Form:
    page: Request
    token: str  # a pattern, whose group is the CSRF token in that page
    submission: Callable[[str, str], Request]  # from the token and the visitor's name
    thanks: str  # in the page that a successful submission ends on


@dataclass(frozen=True)
class App:
    name: str
    port: int
    pages: Sequence[Request]  # what strangers mostly read, the most popular first
    files: Sequence[Request]
    personal: Sequence[Request]  # each of these must depend on who asks
    keys: Sequence[dict[str, str]]  # a header for each program
    login: Form
    guest_forms: Sequence[Form]  # the first is left open while another is opened
    member_forms: Sequence[Form]  # likewise
    preset: str = ""
    # Personal pages that the app marks as public. `--ttl` alone believes the app, so these are left out there.
    wrongly_public: Sequence[Request] = ()
    visits: int = 500  # in a day
    has_quiet_day: bool = False  # whether to try the advice from a day without members or programs too
    more_settings: dict[str, dict[str, Any]] = field(default_factory=dict)  # files to run under too, by their titles
    tail: Sequence[Request] = ()  # pages that are read once or twice in a day
    hand_written: dict[str, Any] = field(default_factory=dict)  # the best known settings, for an app without a preset
    unimportant: str = ""  # a pattern for the parts of an answer that comparisons leave out


def key_of(member: str) -> str:
    """An API key, as the sites in sites/ that have no database make it."""
    return f"{member}.{hmac.new(PASSWORD.encode(), member.encode(), hashlib.sha256).hexdigest()}"


def form_post(target: str, fields: dict[str, str]) -> Request:
    return Request(target, {"Content-Type": "application/x-www-form-urlencoded", "Origin": f"http://{HOST}"},
                   urlencode(fields).encode())


class Audience:
    """Its members stay signed in when herdless is started again."""

    def __init__(self, app: App, proxy_port: int) -> None:
        self._app = app
        self._numbers = itertools.count(1)
        self.comparison = Comparison(app.port, proxy_port, app.unimportant)
        self.forms_sent = 0
        self.failed_forms: list[str] = []
        self._members = [self._visitor(BROWSER_HEADERS, name) for name in MEMBERS]
        self._programs = [self._visitor(LIBRARY_HEADERS, f"the holder of key {number}")
                          for number in range(len(app.keys))]
        for program, key in zip(self._programs, app.keys):
            program.key, program.signed_in = key, True

    def _visitor(self, headers: dict[str, str], name: str = "") -> Visitor:
        number = next(self._numbers)
        cookies = {"_ga": f"GA1.1.{number}"} if headers is BROWSER_HEADERS and (name or number % 3) else {}
        return Visitor(name or f"stranger-{number}", f"127.0.{1 + number // 250}.{1 + number % 250}", headers,
                       cookies=cookies)

    def _everyone(self) -> list[Visitor]:
        return [*self._programs, *self._members, self._visitor(LIBRARY_HEADERS), self._visitor(BROWSER_HEADERS)]

    def _fill(self, visitor: Visitor, forms: Sequence[Form]) -> None:
        """Opens all of the forms, as if in tabs, before it submits the first."""
        pages = [self.comparison.browse(visitor, form.page) for form in forms]
        for form, page in zip(forms, pages):
            self.forms_sent += 1
            if token := re.search(form.token, page.text):
                page = self.comparison.browse(visitor, form.submission(token[1], visitor.name))
            if not token or page.status != 200 or form.thanks not in page.text:
                self.failed_forms.append(f"{visitor.name} opened {[each.page.target for each in forms]}, and the form "
                                         f"of {form.page.target} ended in {page.status} at {page.url}")

    def _fill_two(self, visitor: Visitor, turn: int) -> None:
        forms = self._app.member_forms if visitor.signed_in else self._app.guest_forms
        self._fill(visitor, [forms[0], forms[1 + turn % (len(forms) - 1)]] if len(forms) > 1 else forms)

    def sign_in(self) -> None:
        self.comparison.browse(self._visitor(BROWSER_HEADERS), self._app.login.page)
        for member in self._members:
            self._fill(member, [self._app.login])
            member.signed_in = True

    def impersonal_requests(self) -> list[str]:
        """Those of `App.personal` that the app answers alike for all, and that would therefore prove nothing."""
        return [request.target for request in self._app.personal
                if not self.comparison.tells_apart(self._everyone(), request)]

    def _samples(self) -> list[Request]:
        return [*self._app.personal, *self._app.pages[:2], self._app.files[0]]

    def ask_in_turn(self, strangers_first: bool) -> None:
        """Whoever asks first fills the cache."""
        step = -1 if strangers_first else 1
        for request in self._samples()[::step]:
            for visitor in self._everyone()[::step]:
                self.comparison.ask(visitor, request)

    def ask_at_once(self) -> None:
        """These requests join each other's fetches."""
        for request in self._samples():
            visitors = self._everyone()
            ask = partial(self.comparison.ask, request=request, together=threading.Barrier(len(visitors)))
            with ThreadPoolExecutor(len(visitors)) as pool:
                list(pool.map(ask, visitors))

    def fill_forms(self) -> None:
        """herdless has seen the pages around the forms, and sees each second form for the first time."""
        for request in self._app.pages:
            self.comparison.ask(self._visitor(BROWSER_HEADERS), request)
        for turn, visitor in enumerate([*(self._visitor(BROWSER_HEADERS) for _ in range(6)), *self._members]):
            self._fill_two(visitor, turn)

    def spend_a_day(self, tail_share: float = 0) -> float:
        """The same mix of visits in every run. Gives the share of its GETs that were hits.

        `tail_share` is the part of the page views that goes to the app's long tail.
        """
        chance, app, before = random.Random(1), self._app, self.comparison.tally.copy()
        regulars = [self._visitor(BROWSER_HEADERS) for _ in range(STRANGERS)]
        for turn in range(app.visits):
            (visitor,) = chance.choices(
                [self._visitor(BROWSER_HEADERS), chance.choice(regulars), chance.choice(self._members),
                 chance.choice(self._programs or regulars)], [40, 44, 10, 6])
            page = chance.choices(app.pages, [1 / rank for rank in range(1, len(app.pages) + 1)])[0]
            if tail_share and chance.random() < tail_share:
                page = chance.choice(app.tail)
            (request,) = chance.choices([page, chance.choice(app.files), chance.choice(app.personal)],
                                        [1, 0, 2] if visitor.key else [60, 35, 25 if visitor.signed_in else 5])
            self.comparison.ask(visitor, request)
            if turn % 20 == 0 and not visitor.key:
                self._fill_two(visitor, turn // 20)
        day = self.comparison.tally - before
        return day["hits"] / day["reads"]

    def spend_a_quiet_day(self) -> None:
        """Only strangers come. Every second one fills a form, and then reads pages that its cookie does not change."""
        chance = random.Random(1)
        for turn in range(self._app.visits // 10):
            visitor = self._visitor(BROWSER_HEADERS)
            if turn % 2:
                self._fill(visitor, self._app.guest_forms[:1])
            for request in chance.sample(self._app.pages, 3):
                self.comparison.ask(visitor, request)


class Trial:
    """herdless always has the same ports, since the advised file names them."""

    def __init__(self, app: App, targets: Targets, port: int = 0) -> None:
        self._app, self._targets = app, targets
        self._port, self.admin_port = port or free_port(), free_port()
        self._origin = f"http://127.0.0.1:{app.port}"
        self.rows: list[list[object]] = []

    def with_flags(self, *flags: str) -> Proxy:
        return partial(running, [BINARY, "--origin", self._origin, "--listen", f"127.0.0.1:{self._port}",
                                 "--admin", f"127.0.0.1:{self.admin_port}", *flags], self._port)

    def with_file(self, file: Path) -> Proxy:
        return partial(running, [BINARY, "--config", file], self._port)

    def with_settings(self, settings: dict[str, Any]) -> Proxy:
        return partial(herdless, {"origin": self._origin, **settings}, port=self._port, admin_port=self.admin_port)

    def advised_files(self) -> dict[str, Path]:
        """By their titles. Where the advice names a preset, the advice without one is there too."""
        audience = Audience(self._app, self._port)
        with self.with_flags("--observe")():
            audience.sign_in()
            alike = audience.impersonal_requests()
            self._targets.check(not alike, f"each personal page depends on who asks{f', but {alike}' * bool(alike)}")
            hit_ratio = audience.spend_a_day()
            files = {"advise": self._advise("")}
            if re.search(r"^preset:", files["advise"].read_text(), re.MULTILINE):
                files["advise --no-preset"] = self._advise("-no-preset", "--no-preset")
        if self._app.has_quiet_day:
            with self.with_flags("--observe")():
                audience.spend_a_quiet_day()
                files["advise, having seen only strangers"] = self._advise("-strangers")
        self._report("--observe", audience, hit_ratio)
        return files

    def _advise(self, suffix: str, *flags: str) -> Path:
        time.sleep(1.5)  # herdless digests its samples about once a second
        file = INSTALLS / f"advised-{self._app.name.lower()}{suffix}.yaml"
        file.write_bytes(subprocess.run([BINARY, "advise", "--admin", f"127.0.0.1:{self.admin_port}", *flags],
                                        check=True, capture_output=True).stdout)
        return file

    def run_under(self, title: str, proxy: Proxy, left_out: Sequence[Request] = ()) -> int:
        """Each part meets a new herdless, which has no copies and knows nothing of the app. Gives the hits."""
        personal = [request for request in self._app.personal if request not in left_out]
        audience = Audience(replace(self._app, personal=personal), self._port)
        parts: list[Callable[[], None]] = [
            audience.sign_in, partial(audience.ask_in_turn, strangers_first=False),
            partial(audience.ask_in_turn, strangers_first=True), audience.ask_at_once, audience.fill_forms]
        for part in parts:
            with proxy():
                part()
        with proxy():
            self._report(title, audience, audience.spend_a_day())
        return audience.comparison.tally["hits"]

    def _report(self, title: str, audience: Audience, hit_ratio: float) -> None:
        tally, foreign, failed = audience.comparison.tally, audience.comparison.foreign, audience.failed_forms
        self._targets.check(not foreign and not failed,
                            f"{title}: {len(foreign)} of {tally['compared']} answers are foreign, and "
                            f"{len(failed)} of {audience.forms_sent} forms fail")
        self.rows.append([title, tally["compared"], len(foreign), tally["public copies"], audience.forms_sent,
                          len(failed), f"{hit_ratio:.1%}"])
        for fault in [*foreign[:FAULTS_SHOWN], *failed[:FAULTS_SHOWN]]:
            print(f"{self._app.name}, {title}: {fault}", flush=True)
        with open(self.log, "a") as log:
            log.writelines(f"{title}: {fault}\n" for fault in [*foreign, *failed])

    @property
    def log(self) -> Path:
        return INSTALLS / f"faults-{self._app.name.lower()}.log"


def compare_under_each_setting(app: App, targets: Targets) -> None:
    trial = Trial(app, targets)
    INSTALLS.mkdir(exist_ok=True)
    trial.log.write_text("")
    proxies = {"--ttl 30s": trial.with_flags("--ttl", "30s")}
    if app.preset:
        proxies[f"--preset {app.preset}"] = trial.with_flags("--preset", app.preset)
    proxies |= {title: trial.with_settings(settings) for title, settings in app.more_settings.items()}
    if app.hand_written:
        proxies["a hand-written file"] = trial.with_settings(app.hand_written)
    for title, proxy in proxies.items():
        try:
            hits = trial.run_under(title, proxy, app.wrongly_public if title == "--ttl 30s" else ())
            targets.check(hits > 0, f"{title}: some of those answers came from the cache")
        except SystemExit as error:  # the other settings are still worth a run
            targets.check(False, f"{title}: {error}")
    for title, file in trial.advised_files().items():
        trial.run_under(title, trial.with_file(file))
    print_table(f"{app.name}. The advised files and a list of the faults are in {INSTALLS.name}/",
                ["Setting", "Answers", "Foreign", "Public copies for members", "Forms", "Failed", "Hits"], trial.rows)
