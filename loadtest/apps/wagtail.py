"""Wagtail from conda-forge under gunicorn, with form pages, private pages and its API."""

from collections.abc import Iterator
from contextlib import contextmanager

from loadtest.apps.audience import (ARTICLES, JSON, MEMBERS, PASSWORD, TAIL, App, Form, compare_under_each_setting,
                                    form_post, key_of)
from loadtest.apps.comparison import Request
from loadtest.apps.installs import from_conda_forge, run_step
from loadtest.harness.processes import ROOT, free_port, running, scratch_folder
from loadtest.harness.report import Targets

PACKAGES = ["python=3.12", "wagtail=7.3.1", "django=6.0", "gunicorn=25", "whitenoise=6"]
SITE = "loadtest.apps.sites.wagtail"
TOKEN = r'name="csrfmiddlewaretoken" value="(\w+)"'
FILES = ["css/core.css", "js/userbar.js", "images/favicon.ico"]


def form_page(path: str) -> Form:
    return Form(Request(path), TOKEN,
                lambda token, name: form_post(path, {"csrfmiddlewaretoken": token, "name": name}), "Thanks")


def log_in(token: str, name: str) -> Request:
    return form_post("/_util/login/", {"csrfmiddlewaretoken": token, "username": name, "password": PASSWORD,
                                       "next": "/members/"})


@contextmanager
def served(_proxy_port: int = 0) -> Iterator[App]:
    port, programs = free_port(), from_conda_forge("wagtail-env", PACKAGES)
    forms = [form_page(path) for path in ("/contact/", "/terms/", "/news/2027-open-day/")]
    app = App(
        "Wagtail", port, preset="django", has_quiet_day=True,
        pages=[Request(path) for path in ("/", "/news/2026-report/", "/news/",
                                          *(f"/news/{name}/" for name in ARTICLES))],
        tail=[Request(f"/archive/{name}/") for name in TAIL],
        files=[Request(f"/static/wagtailadmin/{file}", {"Accept": "*/*"}) for file in FILES],
        personal=[*map(Request, ("/about/", "/members/", "/member-a/", "/admin/")), Request("/api/v2/pages/", JSON)],
        keys=[{"X-Site-Key": key_of("member-a")}, {"X-Site-Key": key_of("member-b")},
              {"Authorization": f"Bearer {key_of('editor')}"}],
        login=Form(Request("/_util/login/"), TOKEN, log_in, "For members"), guest_forms=forms, member_forms=forms)
    with scratch_folder() as folder:
        env = {"DJANGO_SETTINGS_MODULE": f"{SITE}.settings", "SITE_FOLDER": str(folder), "SITE_PASSWORD": PASSWORD,
               "SITE_MEMBERS": " ".join(MEMBERS), "SITE_ARTICLES": " ".join(ARTICLES), "SITE_TAIL": " ".join(TAIL)}
        run_step([programs / "python", "-m", "django", "migrate", "--run-syncdb"], ROOT, env)
        run_step([programs / "python", "-m", "django", "shell", "--command", f"import {SITE}.content"], ROOT, env)
        with running([programs / "gunicorn", "--preload", "--workers", 3, "--no-control-socket",
                      "--bind", f"127.0.0.1:{port}", "django.core.wsgi:get_wsgi_application()"], port, env=env):
            yield app


def run(targets: Targets) -> None:
    with served() as app:
        compare_under_each_setting(app, targets)
