"""Everything that this package changes in Heat's engine, or relies on that Heat keeps private.

It names code by text and imports none of it, so it loads whatever is missing. The engine,
``doctor`` and the install page all read this table.
"""

from heat_plugins.core.engine.patches import Need, Patch

_OURS = "heat_plugins.core.engine"
_SERVICE = "heat.engine.service:EngineService"
_WORKER = "heat.engine.worker:WorkerService"
_RESOURCE = "heat.engine.resource:Resource"
_HEATS = "heat.engine.resources.openstack"
_NESTING = "heat.engine.resources.stack_resource:StackResource"
_SERVER = f"{_HEATS}.nova.server:Server"
_GROUP = f"{_HEATS}.heat.resource_group:ResourceGroup"

_PLANNING = (
    Need("heat.engine.stack:Stack._update_all_resource_data", ("for_resources", "for_outputs")),
    Need(f"{_RESOURCE}.load", ("resource_id", "current_traversal", "is_update", "data")),
    Need(f"{_RESOURCE}.preview_update"),
    Need(f"{_NESTING}._parse_nested_stack"),
    Need(f"{_GROUP}._update_name_skiplist"),
    Need(f"{_HEATS}.heat.instance_group:InstanceGroup._get_batches"),
    Need(f"{_HEATS}.heat.instance_group:InstanceGroup._create_template"),
)

PATCHES = (
    Patch(
        "policy",
        "heat_plugins.catalog:register_rules",
        does="Adds the types' rules to Heat's policy.",
        needs=(Need("heat.policies.resource_types:resource_types_policies"),),
        types="",
    ),
    Patch(
        "resources",
        does="Changes nothing. The types override private methods of Heat's resource.",
        needs=(
            Need(f"{_RESOURCE}._add_event", ("action", "status", "reason")),
            Need(f"{_RESOURCE}._needs_update", ("after", "before", "after_props")),
            Need(f"{_RESOURCE}._prepare_update_props", ("after", "before")),
            Need(f"{_RESOURCE}._create_or_replace_rsrc_prop_data"),
            Need(f"{_RESOURCE}._update_stored_properties"),
            Need(f"{_RESOURCE}._signal_check_action"),
            Need(f"{_RESOURCE}._signal_check_hook", ("details",)),
            Need(f"{_RESOURCE}._resolve_attribute"),
            Need(f"{_RESOURCE}._show_resource"),
            Need(f"{_RESOURCE}._store_with_lock", ("rs", "lock")),
            Need(f"{_RESOURCE}.store", uses=("_store_with_lock",)),
            Need(f"{_RESOURCE}.state_set", uses=("_add_event",)),
            Need(f"{_RESOURCE}.update_convergence", ("template_id",), ("_calling_engine_id",)),
            Need(f"{_RESOURCE}.delete_convergence", ("template_id",)),
            Need(
                f"{_RESOURCE}.__init__",
                uses=("_atomic_key", "_data", "_rsrc_prop_data_id", "_stored_properties_data"),
            ),
            Need("heat.db.api:context_manager"),
            Need("heat.db.models:SyncPoint.input_data"),
            Need("heat.db.models:Resource.atomic_key"),
            Need("heat.db.models:Stack.current_traversal"),
            Need("heat.db.models:Stack.prev_raw_template_id"),
        ),
        types="",
    ),
    Patch(
        "servers",
        does="Changes nothing. `OS::Nova::Compute` overrides private methods of Heat's server.",
        needs=(Need(f"{_SERVER}._validate_image_flavor", ("image", "flavor")),),
        types="OS::Nova::Compute",
    ),
    Patch(
        "workers",
        f"{_OURS}.workers:install",
        does="Gives each resource a thread outside Heat's pool, and renews its token.",
        without="Each resource in progress holds a thread of Heat's pool, and Heat's own types "
        "fail once the user's token has expired.",
        needs=(
            Need(f"{_WORKER}.check_resource", ("resource_id",)),
            Need(f"{_WORKER}.__init__", uses=("_rpc_client",)),
            Need(f"{_WORKER}.stop"),
            Need("heat.engine.scheduler:TaskRunner._sleep", ("wait_time",)),
            Need("heat.engine.environment:ResourceRegistry.__init__", uses=("_registry",)),
        ),
    ),
    Patch(
        "nested stacks",
        f"{_OURS}.workers:share_nested_checks",
        does="Asks the database about all nested stacks at once.",
        without="Each parent asks once a second.",
        needs=(Need(f"{_NESTING}._check_status_complete", ("expected_action", "cookie")),),
    ),
    Patch(
        "preemption",
        f"{_OURS}.preemption:install",
        does="Keeps an operation from cancelling its own nested update.",
        without="A rollback can fail.",
        needs=(Need(f"{_NESTING}.update_with_template"), Need(f"{_NESTING}.handle_preempt")),
    ),
    Patch(
        "replacements",
        f"{_OURS}.replacements:install",
        does="Prevents double replacements.",
        without="An update can leak a machine.",
        needs=(
            Need(f"{_RESOURCE}.update_convergence"),
            Need(f"{_RESOURCE}.make_replacement", ("new_tmpl_id",)),
        ),
    ),
    Patch(
        "remote stacks",
        f"{_OURS}.workers:renew_remote_tokens",
        does="Renews the token with which `OS::Heat::Stack` waits.",
        without="It fails once the user's token has expired.",
        needs=(Need(f"{_HEATS}.heat.remote_stack:RemoteStack._prepare_region_context"),),
    ),
    Patch(
        "signals",
        f"{_OURS}.patches:remember_signallers",
        does="Tells a resource who has sent a signal.",
        without="Requests and repairs are refused.",
        needs=(
            Need(f"{_SERVICE}.resource_signal"),
            Need("heat.engine.service:ThreadGroupManager.start", ("stack_id", "func")),
        ),
    ),
    Patch(
        "threads",
        f"{_OURS}.patches:drop_finished_threads",
        does="Drops finished threads, of every stack. Heat 27.0.1 keeps them.",
        without="A stack stalls after 1,000 requests, until the engine restarts.",
        only_with=Need("heat.engine.service:ThreadWithCallback"),
        needs=(
            Need("heat.engine.service:ThreadGroup.add_thread", uses=("_lock", "threads")),
            Need("heat.engine.service:ThreadWithCallback.__init__", uses=("_finished",)),
        ),
    ),
    Patch(
        "engine stop",
        f"{_OURS}.patches:notice_stop",
        does="Starts no wipe in an engine that is stopping.",
        needs=(Need(f"{_SERVICE}.stop"),),
        guards=True,
    ),
    Patch(
        "marks",
        f"{_OURS}.verbs:note_marks",
        does="Tells `mark unhealthy` from a failed check.",
        without="`mark unhealthy` reinstalls nothing.",
        needs=(Need(f"{_SERVICE}.resource_mark_unhealthy", ("resource_name", "mark_unhealthy")),),
    ),
    Patch(
        "updates",
        f"{_OURS}.verbs:vet_updates",
        does="Allows an update after a failed delete, and refuses one from another project.",
        without="Heat does the opposite.",
        needs=(Need(f"{_SERVICE}.update_stack", ("template",)), Need(f"{_SERVICE}._get_stack")),
    ),
    Patch(
        "trusts",
        f"{_OURS}.verbs:keep_trusts",
        does="Keeps a stack's trust while another project's admin deletes it.",
        without="Its signal containers are left behind.",
        needs=(Need("heat.engine.stack:Stack._check_refresh_cred", ("context", "stack")),),
    ),
    Patch(
        "plans",
        "heat_plugins.preview.dry_run:install",
        does="Adds the plan to the reply of a dry run.",
        without="`stack present` has no plan.",
        needs=(
            Need("heat.engine.update:StackUpdate.preview"),
            Need("heat.engine.api:format_stack_preview"),
            *_PLANNING,
        ),
    ),
    Patch(
        "forms",
        f"{_OURS}.forms:show_constrained_parameters_as_text",
        does="Leaves the names of `maas.*` constraints out of a template's validation.",
        without="Horizon's Launch Stack offers an empty list for such a parameter.",
        needs=(Need("heat.engine.api:format_validate_parameter"),),
    ),
    Patch(
        "large groups",
        f"{_OURS}.wide_rows:install",
        does="Reads a group's members apart from its properties.",
        without="What Heat reads from its database grows with the square of a group's size.",
        needs=(
            Need("heat.db.api:_resource_get", ("context",), ("joinedload",)),
            Need("heat.db.api:resource_get_by_name_and_stack", ("context",)),
            Need("heat.db.api:resource_get_all_by_stack", ("context",)),
            Need("heat.db.api:resource_get_all_active_by_stack", ("context",)),
            Need("heat.db.api:resource_get_all_by_root_stack", ("context",)),
            Need("heat.db.models:Resource.data.and_"),
        ),
    ),
    Patch(
        "admission",
        "heat_plugins.preview.admission:install",
        does="Refuses an operation that must not wipe, before Heat stores it. A ResourceGroup "
        "forgets a removal that failed.",
        needs=(
            Need("heat.engine.stack:Stack.converge_stack", ("template", "action")),
            Need("heat.engine.stack:Stack.state_set", ("action",)),
            Need(f"{_SERVICE}._prepare_stack_updates", ("current_stack", "args")),
            Need(f"{_GROUP}._update_name_skiplist", ("properties",), ("data_set",)),
            Need(f"{_GROUP}._current_skiplist"),
            Need(f"{_GROUP}._get_new_skiplist_entries", ("properties", "current_skiplist")),
            *_PLANNING,
        ),
        guards=True,
    ),
    Patch(
        "scaling groups",
        "heat_plugins.core.fleet.wiping:keep_in_scaling_groups",
        does="Keeps FAILED members that have a machine, and drops held ones last.",
        needs=(Need("heat.common.grouputils:get_size", ("include_failed",)),),
        guards=True,
    ),
)
