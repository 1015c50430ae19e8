"""A small Django site and JSON API in one module: its settings, views and WSGI application."""

import os
import time
from pathlib import Path
from typing import Any

import django
from django.conf import settings
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.http import Http404, HttpResponse, JsonResponse
from django.middleware.csrf import get_token
from django.shortcuts import redirect
from django.urls import path
from django.utils.translation import get_language
from django.views.decorators.cache import cache_control, never_cache
from django.views.decorators.csrf import csrf_exempt
from django.views.static import serve

FOLDER = Path(os.environ["SITE_FOLDER"])
PASSWORD = os.environ["SITE_PASSWORD"]

settings.configure(
    SECRET_KEY=PASSWORD, ALLOWED_HOSTS=["127.0.0.1", "site.test"], ROOT_URLCONF=__name__, STATIC_URL="/static/",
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


def note(request: Any, name: str) -> Any:
    """Sends no cache headers, like most views. htmx gets the text without the page around it."""
    file = FOLDER / f"{name}.note"
    if not file.exists():
        raise Http404
    return HttpResponse(file.read_text() if "HX-Request" in request.headers else f"<main>{file.read_text()}</main>")


def greeted(request: Any, name: str) -> Any:
    """A note or the form, under a greeting."""
    page = contact(request) if name == "contact" else note(request, name)
    return HttpResponse(f"<p>Hello {request.user}</p>{page.content.decode()}")


def edit_note(request: Any, name: str) -> Any:
    """An empty text deletes the note. The answer does not lead to it, so nothing tells a cache."""
    if not request.user.is_staff:
        return HttpResponse(status=403)
    if request.method != "POST":
        return contact(request)
    if text := request.POST["text"]:
        (FOLDER / f"{name}.note").write_text(text)
    else:
        (FOLDER / f"{name}.note").unlink()
    return redirect(request.path)


def items(request: Any) -> Any:
    if request.method == "POST":
        (FOLDER / "items").write_bytes(request.body)
    return JsonResponse({"items": (FOLDER / "items").read_text().split()})


def me(request: Any) -> Any:
    return JsonResponse({"caller": request.headers.get("Authorization") or request.GET.get("access_token")})


def device(request: Any) -> Any:
    """Knows its caller by a header that no cache could guess."""
    return JsonResponse({"device": request.headers.get("X-Device")})


def set_up() -> list[Any]:
    from django.contrib import admin, auth
    call_command("migrate", verbosity=0)
    auth.get_user_model().objects.create_superuser("editor", password=PASSWORD)
    for name in os.environ.get("SITE_MEMBERS", "").split():
        auth.get_user_model().objects.create_user(name, password=PASSWORD, is_staff=True)
    django.db.connections.close_all()  # the workers are forked from here
    (FOLDER / "items").write_text("first")
    (FOLDER / "renders").touch()
    return [path("", home), path("contact/", contact), path("admin/", admin.site.urls),
            path("api/items", csrf_exempt(items)), path("api/me", me), path("api/device", device),
            path("device/", never_cache(device)), path("notes/<slug:name>/", note),
            path("notes/<slug:name>/edit/", edit_note), path("public/", cache_control(public=True, max_age=60)(home)),
            path("timed/<slug:name>/", cache_control(max_age=20)(note)),
            path("greeted/<slug:name>/", greeted),
            path("static/<path:path>", serve, {"document_root": Path(admin.__file__).with_name("static")})]


urlpatterns = set_up()
application = get_wsgi_application()
