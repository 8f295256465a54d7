"""The panel's addresses, below ``/project/fleets/``."""

from django.urls import path

from heat_plugins.dashboard.views import changing, steering, watching

urlpatterns = [
    path("", watching.index, name="index"),
    path("create/", changing.create, name="create"),
    path("draft/parameters/", changing.revise, name="revise"),
    path("draft/plan/", changing.plan, name="plan"),
    path("draft/apply/", changing.apply, name="apply"),
    path("<slug:stack_id>/", watching.grid, name="grid"),
    path("<slug:stack_id>/table/", watching.table, name="table"),
    path("<slug:stack_id>/events/", watching.events, name="events"),
    path("<slug:stack_id>/member/", watching.member, name="member"),
    path("<slug:stack_id>/member/log/", watching.log, name="log"),
    path("<slug:stack_id>/change/", changing.change, name="change"),
    path("<slug:stack_id>/upload/", changing.upload, name="upload"),
    path("<slug:stack_id>/delete/", changing.delete, name="delete"),
    path("<slug:stack_id>/continue/", steering.pass_canary, name="continue"),
    path("<slug:stack_id>/stop/", steering.stop, name="stop"),
    path("<slug:stack_id>/request/<slug:action>/", steering.ask, name="request"),
]
