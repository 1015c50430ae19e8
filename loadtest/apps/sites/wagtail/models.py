from typing import Any

from django.db import models
from django.utils.cache import patch_cache_control
from modelcluster.fields import ParentalKey
from wagtail.contrib.forms.models import AbstractForm, AbstractFormField
from wagtail.models import Page


class Article(Page):
    template = "page.html"
    is_marked_public = models.BooleanField(default=False)

    def serve(self, request: Any) -> Any:
        response = super().serve(request)
        if self.is_marked_public:
            patch_cache_control(response, public=True, max_age=60)
        return response


class FormPage(AbstractForm):
    template = "page.html"
    landing_page_template = "thanks.html"


class FormField(AbstractFormField):
    page = ParentalKey(FormPage, related_name="form_fields")
