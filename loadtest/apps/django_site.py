"""A small Django site and JSON API in one module: its settings, views and WSGI application."""

import os
import time
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.urls import path
from django.utils.translation import get_language
from django.views.decorators.csrf import csrf_exempt

FOLDER = Path(os.environ["SITE_FOLDER"])
PASSWORD = os.environ["SITE_PASSWORD"]

settings.configure(
    SECRET_KEY=PASSWORD, ALLOWED_HOSTS=["127.0.0.1"], ROOT_URLCONF=__name__, STATIC_URL="/static/",
    DATABASES={"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": FOLDER / "site.db"}},
    INSTALLED_APPS=[f"django.contrib.{app}" for app in ("admin", "auth", "contenttypes", "sessions", "messages")],
    MIDDLEWARE=["django.contrib.sessions.middleware.SessionMiddleware", "django.middleware.locale.LocaleMiddleware",
                "django.middleware.csrf.CsrfViewMiddleware", "django.contrib.auth.middleware.AuthenticationMiddleware",
                "django.contrib.messages.middleware.MessageMiddleware"],
    TEMPLATES=[{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": {
        "context_processors": ["django.template.context_processors.request",
                               "django.contrib.auth.context_processors.auth",
                               "django.contrib.messages.context_processors.messages"]}}])
django.setup()


def home(request: Any) -> Any:
    with open(FOLDER / "renders", "ab") as renders:
        renders.write(b".")
    time.sleep(0.3)
    return HttpResponse(f"Hello {request.user}, in {get_language()}")


def contact(request: Any) -> Any:
    if request.method == "POST":
        return HttpResponse(f"Thanks for {request.POST['text']}", content_type="text/plain")
    return HttpResponse(f'<input name="csrfmiddlewaretoken" value="{get_token(request)}">')


def items(request: Any) -> Any:
    if request.method == "POST":
        (FOLDER / "items").write_bytes(request.body)
    return JsonResponse({"items": (FOLDER / "items").read_text().split()})


def me(request: Any) -> Any:
    return JsonResponse({"caller": request.headers.get("Authorization") or request.GET.get("access_token")})


def set_up() -> list[Any]:
    from django.contrib import admin, auth
    call_command("migrate", verbosity=0)
    auth.get_user_model().objects.create_superuser("editor", password=PASSWORD)
    django.db.connections.close_all()  # the workers are forked from here
    (FOLDER / "items").write_text("first")
    return [path("", home), path("contact/", contact), path("admin/", admin.site.urls),
            path("api/items", csrf_exempt(items)), path("api/me", me)]


urlpatterns = set_up()
application = get_wsgi_application()
