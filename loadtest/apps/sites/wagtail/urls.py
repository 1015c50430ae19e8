from django.urls import include, path
from wagtail.api.v2.router import WagtailAPIRouter
from wagtail.api.v2.views import PagesAPIViewSet

api = WagtailAPIRouter("wagtailapi")
api.register_endpoint("pages", PagesAPIViewSet)

urlpatterns = [path("admin/", include("wagtail.admin.urls")), path("api/v2/", api.urls),
               path("documents/", include("wagtail.documents.urls")), path("", include("wagtail.urls"))]
