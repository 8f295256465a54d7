# shellcheck shell=bash
# Stand-ins for the functions of DevStack that the plugin calls. Those that would change the
# machine only write their arguments to $CALLS. With DEVSTACK_DIR set to a checkout of DevStack,
# its own functions edit heat.conf.

function _note { echo "$*" >> "$CALLS"; }
function setup_package { _note setup_package "$@"; }
function run_process { _note run_process "$@"; }
function stop_process { if is_service_enabled "$1"; then _note stop_process "$@"; fi; }
function wait_for_service { _note wait_for_service "$@"; return "${SERVICE_FAILS:-0}"; }

function define_plugin { :; }
function plugin_requires { :; }
function echo_summary { :; }
function sudo { "$@"; }
function warn { echo "warning: $2"; }
function die { echo "error: $2"; exit 1; }
function get_python_exec_prefix { echo "$BIN"; }
function is_service_enabled { [[ ",$ENABLED_SERVICES," == *",$1,"* ]]; }

function trueorfalse {
    case "${!2:-}" in
        1 | [Yy]es | [Tt]rue) echo True ;;
        0 | [Nn]o | [Ff]alse) echo False ;;
        *) echo "$1" ;;
    esac
}

function iniget { sed -n "/^\[$2\]/,/^\[/ s/^$3 *= *//p" "$1"; }
function inidelete { sed -i "/^\[$2\]/,/^\[/ { /^$3 *=/d }" "$1"; }
function iniset {
    grep -qxF "[$2]" "$1" || echo "[$2]" >> "$1"
    inidelete "$@"
    echo "$3 = $4" | sed -i "/^\[$2\]/ r /dev/stdin" "$1"
}

if [[ -n "${DEVSTACK_DIR:-}" ]]; then
    # shellcheck source=/dev/null
    source "$DEVSTACK_DIR/inc/ini-config"
fi
