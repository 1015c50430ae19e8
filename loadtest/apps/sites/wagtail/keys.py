"""Programs identify themselves to the API by a key, in one of two headers."""

import hashlib
import hmac
from typing import Any

from django.conf import settings
from django.contrib.auth import get_user_model
from rest_framework.authentication import BaseAuthentication


class KeyAuthentication(BaseAuthentication):
    def authenticate(self, request: Any) -> tuple[Any, None] | None:
        key = request.headers.get("X-Site-Key") or request.headers.get("Authorization", "").removeprefix("Bearer ")
        name, _, signature = key.partition(".")
        if signature != hmac.new(settings.SECRET_KEY.encode(), name.encode(), hashlib.sha256).hexdigest():
            return None
        return get_user_model().objects.get(username=name), None
