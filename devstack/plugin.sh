# shellcheck shell=bash
# DevStack sources this file once for each phase.

# shellcheck source=devstack/lib/heat-plugins
source "$HEAT_PLUGINS_DIR/devstack/lib/heat-plugins"

if [[ "$1 ${2:-}" == "stack install" ]] && { is_service_enabled h-eng || is_service_enabled horizon; }; then
    echo_summary "Installing heat-plugins"
    install_heat_plugins
fi

if is_service_enabled h-eng; then
    case "$1 ${2:-}" in
        "stack pre-install")
            check_heat_plugins_settings
            ;;
        "stack post-config")
            echo_summary "Configuring heat-plugins"
            configure_heat_plugins
            ;;
        "stack extra")
            start_heat_plugins
            ;;
    esac
elif [[ "$1 ${2:-}" == "stack pre-install" ]]; then
    warn $LINENO "heat-plugins configures no engine here, as the service h-eng is not enabled"
fi

if [[ "$1 ${2:-}" == "stack post-config" ]] && is_service_enabled s-proxy; then
    configure_heat_plugins_swift
fi

# DevStack builds Horizon's static files after this phase.
if [[ "$1 ${2:-}" == "stack post-config" ]] && is_service_enabled horizon; then
    configure_heat_plugins_dashboard
fi

case "$1" in
    unstack)
        stop_heat_plugins
        ;;
    clean)
        cleanup_heat_plugins
        ;;
esac
