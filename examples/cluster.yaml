heat_template_version: 2021-04-16

description: |
  A cluster that can be run after its first day: three control nodes in three zones, and workers
  that join with a token from the first. docs/fleets.md goes through it. The image must have
  Heat's agents and nginx, which stands in for the workload.

parameters:
  pool:
    type: string
    description: An Octavia pool with a health monitor, by name or id.
  count:
    type: number
    description: How many workers.
  series:
    type: string
    description: The workers' release of Ubuntu, such as jammy.
  version:
    type: string
    description: A setting of the workers, which changes with no reinstall.
    default: "1"
  patience:
    type: number
    description: Seconds for which a worker drains, and is unhealthy before its repair.
    default: 60

resources:
  make_token:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      outputs: [{name: token}]
      config: |
        #!/bin/sh
        [ -s /etc/cluster-token ] || od -An -N16 -tx1 /dev/urandom | tr -d ' \n' >/etc/cluster-token
        cp /etc/cluster-token "$heat_outputs_path.token"

  join:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh -e
        case $version in *[!0-9.]*) echo "no such version" >&2; exit 1 ;; esac
        printf %s "$token" >/etc/cluster-token
        umask 022
        echo "$node $version" >/var/www/html/name.new
        mv /var/www/html/name.new /var/www/html/name

  drain:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh -e
        # Move the workload off this machine here, as with `kubectl drain`.
        sleep 2
        date +%s.%N >/var/www/html/drained

  control:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: 3
      spread: ZONE
      software_config_transport: POLL_TEMP_URL
      software_configs:
        - config: {get_resource: make_token}

  workers:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: count}
      distro_series: {get_param: series}
      spread: ZONE
      on_change: REDEPLOY
      max_in_flight: 2
      rolling_update: {canary: 1, health_timeout: 300}
      software_config_transport: POLL_TEMP_URL
      software_configs:
        - config: {get_resource: join}
          input_values:
            node: "%hostname%"
            version: {get_param: version}
            token: {get_attr: [control, machines, 0, config_outputs, token]}
      before_release: {config: {get_resource: drain}, timeout: 900}
      repair: {after: {get_param: patience}, max_unhealthy: 1, steps: [REBOOT, REPLACE]}
      failed_machines: MARK_BROKEN
      load_balancers:
        - {pool: {get_param: pool}, port: 80, draining_timeout: {get_param: patience}}

outputs:
  control: {value: {get_attr: [control, hostnames]}}
  workers: {value: {get_attr: [workers, hostnames]}}
