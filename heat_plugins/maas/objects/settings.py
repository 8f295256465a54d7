"""A region's settings: their names, and how MAAS spells their values once it has stored them."""

import re

from heat_plugins.core.secrets import may_name_a_secret
from heat_plugins.maas.objects import fields

#: MAAS cannot list its settings. These are all that 3.7 has.
NAMES = """
    active_discovery_interval allow_only_trusted_transfers auto_vlan_creation
    boot_images_auto_import boot_images_no_proxy commissioning_distro_series completed_intro
    curtin_verbose default_boot_interface_link_type default_distro_series default_dns_ttl
    default_min_hwe_kernel default_osystem default_storage_layout disk_erase_with_quick_erase
    disk_erase_with_secure_erase dns_trusted_acl dnssec_validation enable_analytics
    enable_disk_erasing_on_release enable_http_proxy enable_kernel_crash_dump
    enable_third_party_drivers enlist_commissioning force_v1_network_yaml hardware_sync_interval
    http_proxy kernel_opts maas_auto_ipmi_cipher_suite_id maas_auto_ipmi_k_g_bmc_key
    maas_auto_ipmi_user maas_auto_ipmi_user_privilege_level maas_auto_ipmi_workaround_flags
    maas_internal_domain maas_name maas_proxy_port maas_syslog_port main_archive
    max_node_commissioning_results max_node_installation_results max_node_release_results
    max_node_testing_results network_discovery node_timeout ntp_external_only ntp_server ntp_servers
    ports_archive prefer_v4_proxy prometheus_enabled prometheus_push_gateway
    prometheus_push_interval promtail_enabled promtail_port release_notifications remote_syslog
    session_length subnet_ip_exhaustion_threshold_count theme
    tls_cert_expiration_notification_enabled tls_cert_expiration_notification_interval upstream_dns
    use_peer_proxy use_rack_proxy vcenter_datacenter vcenter_password vcenter_server
    vcenter_username windows_kms_host
""".split()  # noqa: SIM905
#: These are the URLs of the repositories of the same names.
ARCHIVES = ("main_archive", "ports_archive")

_LISTS = ("upstream_dns", "ntp_server", "ntp_servers", "dns_trusted_acl")
_SYSLOG_PORT = 514


def to_import() -> list[str]:
    """Not the secrets, what goes by another name too, or the list that MAAS's API cannot set."""
    passed_over = (*ARCHIVES, "ntp_server", "maas_auto_ipmi_workaround_flags")
    return [name for name in NAMES if name not in passed_over and not may_name_a_secret(name)]


def as_stored(name: str, text: str) -> str:
    """Two values that give the same text here are one value to MAAS."""
    if name in _LISTS:
        return " ".join(map(_host, text.replace(",", " ").split()))
    if text and name in ("http_proxy", *ARCHIVES):
        return fields.url(text)
    if text and name == "remote_syslog":
        match = re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", text)
        host, port = match.groups() if match else (text, _SYSLOG_PORT)
        return f"{_host(host.strip('[]').lower())}:{int(port)}"
    return text


def _host(text: str) -> str:
    """A name as it is, and an address or a network in its shortest form."""
    address, slash, prefix = text.partition("/")
    try:
        return fields.ip_address(address) + slash + prefix
    except ValueError:
        return text
