"""The names under which commands and engines talk through Heat's API. It imports nothing."""

#: The key of the plan in the reply of a dry run.
PLAN_KEY = "heat_plugins_plan"
#: A file that a dry run may send, with one of the three words below.
REQUEST_FILE = "heat-plugins.plan"
#: Plan an update; plan a delete, with an empty template; keep the permit for the next delete.
PLAN_UPDATE, PLAN_DELETE, KEEP_PERMIT = "update", "delete", "permit"
#: The file that holds the machines which an operation may wipe.
PERMIT_FILE = "heat-plugins.permit"
#: A file that makes an update look at every resource, changed or not.
CONVERGE_FILE = "heat-plugins.converge"
#: The key under which a resource's metadata tells of its last request.
STATUS_KEY = "heat_plugins"
#: Attributes that only `resource show --with-attr` reaches.
STALLED_ATTRIBUTE = "heat_plugins.stalled"
MEMBERS_ATTRIBUTE = "heat_plugins.members"
#: A system id follows.
LOG_ATTRIBUTE = "heat_plugins.log."
#: Names follow, with commas between them. It gives the members that go by each name now.
FIND_ATTRIBUTE = "heat_plugins.find."
#: A request follows, as JSON. It gives the lines of that request's plan.
REQUEST_PLAN_ATTRIBUTE = "heat_plugins.plan."
#: The type of Heat's error for a request that has nothing to do in this resource.
NOT_APPLICABLE = "ResourceActionNotSupported"
#: Phases of a member that commands act on.
IN_SERVICE = "in service"
AWAITING_APPROVAL = "awaiting approval"
