"""The apps and middleware of a new Wagtail project, with its API, and WhiteNoise for the static files."""

import os
from pathlib import Path

SECRET_KEY = os.environ["SITE_PASSWORD"]
ALLOWED_HOSTS = ["site.test"]
ROOT_URLCONF = f"{__package__}.urls"
DATABASES = {"default": {"ENGINE": "django.db.backends.sqlite3", "NAME": Path(os.environ["SITE_FOLDER"]) / "site.db"}}
PASSWORD_HASHERS = ["django.contrib.auth.hashers.MD5PasswordHasher"]  # the usual one is slow on purpose
STATIC_URL = "/static/"
WHITENOISE_USE_FINDERS = True

INSTALLED_APPS = [
    f"{__package__}.apps.Newsroom", "wagtail", "taggit", "rest_framework",
    *(f"wagtail.{app}" for app in ("contrib.forms", "users", "documents", "images", "search", "admin", "api.v2")),
    *(f"django.contrib.{app}" for app in ("auth", "contenttypes", "sessions", "messages", "staticfiles"))]
# Making the tables from the models takes a second. The migrations take much longer.
MIGRATION_MODULES = dict.fromkeys(["auth", "contenttypes", "sessions", "taggit", *(
    f"wagtail{app}" for app in ("core", "forms", "users", "docs", "images", "search", "admin"))])
MIDDLEWARE = [
    "django.middleware.security.SecurityMiddleware", "whitenoise.middleware.WhiteNoiseMiddleware",
    "django.contrib.sessions.middleware.SessionMiddleware", "django.middleware.common.CommonMiddleware",
    "django.middleware.csrf.CsrfViewMiddleware", "django.contrib.auth.middleware.AuthenticationMiddleware",
    "django.contrib.messages.middleware.MessageMiddleware", "django.middleware.clickjacking.XFrameOptionsMiddleware"]
TEMPLATES = [{"BACKEND": "django.template.backends.django.DjangoTemplates", "APP_DIRS": True, "OPTIONS": {
    "context_processors": ["django.template.context_processors.request", "django.contrib.auth.context_processors.auth",
                           "django.contrib.messages.context_processors.messages"]}}]
REST_FRAMEWORK = {"DEFAULT_AUTHENTICATION_CLASSES": [f"{__package__}.keys.KeyAuthentication",
                                                     "rest_framework.authentication.SessionAuthentication"]}

WAGTAIL_SITE_NAME = "Newsroom"
WAGTAILADMIN_BASE_URL = "http://site.test"
WAGTAILSEARCH_BACKENDS = {"default": {"BACKEND": "wagtail.search.backends.database.fallback", "AUTO_UPDATE": False}}
WAGTAIL_ENABLE_UPDATE_CHECK = False
WAGTAIL_GRAVATAR_PROVIDER_URL = None
