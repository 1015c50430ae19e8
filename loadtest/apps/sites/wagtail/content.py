"""Importing this fills the empty database."""

import os

from django.contrib.auth.models import Group, User
from wagtail.models import Collection, Locale, Page, Site

from .models import Article, FormField, FormPage

Locale.objects.create(language_code="en")
Collection.add_root(name="Root")
home = Page.add_root(title="Root", slug="root").add_child(instance=Article(title="Home"))
Site.objects.create(hostname="site.test", root_page=home, is_default_site=True)

news = home.add_child(instance=Article(title="News"))
for title in ("2026 report", *os.environ["SITE_ARTICLES"].split()):
    news.add_child(instance=Article(title=title))
for parent, title in ((home, "Contact"), (home, "Terms"), (news, "2027 open day")):
    parent.add_child(instance=FormPage(title=title, form_fields=[FormField(label="Name", field_type="singleline")]))
home.add_child(instance=Article(title="About", is_marked_public=True))
home.add_child(instance=Article(title="For members", slug="members")).view_restrictions.create(restriction_type="login")

for name in os.environ["SITE_MEMBERS"].split():
    group = Group.objects.create(name=name)
    user = User.objects.create_user(name, password=os.environ["SITE_PASSWORD"], is_superuser=name == "editor")
    user.groups.add(group)
    home.add_child(instance=Article(title=name)).view_restrictions.create(restriction_type="groups").groups.add(group)

archive = home.add_child(instance=Article(title="Archive"))
for title in os.environ["SITE_TAIL"].split():
    archive.add_child(instance=Article(title=title))
