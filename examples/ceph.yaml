heat_template_version: 2021-04-16

description: |
  From one sheet with two models of server: three control nodes that know each other's addresses,
  and a storage tier whose data disks survive a reinstall. docs/machines.md goes through an upgrade.
  The image must have Heat's agents. The scripts only write files, and stand in for Ceph's own tools.

parameters:
  bmc_password: {type: string, hidden: true}
  series:
    type: string
    description: The storage tier's release of Ubuntu, such as jammy.

resources:
  rack:
    type: OS::MAAS::MachineGroup
    properties:
      inventory: {get_file: ceph.csv}
      description: "%model%"
      power_parameters: {power_user: admin, power_pass: {get_param: bmc_password}}
      storage:
        layout: lvm
        disks:
          - {name: system, match: {max_size: 1T, rotational: false}}
          - {name: data, match: {}, keep: true}    # every other disk

  form_quorum:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh -e
        mkdir -p /etc/ceph
        printf '[global]\npublic_addr = %s\nmon_host = %s\n' "$own" "$peers" >/etc/ceph/ceph.conf

  start_osds:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh -e
        mkdir -p /etc/ceph
        printf '[global]\nmon_host = %s\ncrush_location = rack=%s\n' "$monitors" "$rack" \
          >/etc/ceph/ceph.conf
        # Here: `ceph-volume lvm activate --all`, wait until every placement group is clean, and
        # `ceph osd unset-group noout HOST`. The next node goes only once this script has ended.

  stop_osds:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh -e
        # Here: wait for `ceph osd ok-to-stop`, and `ceph osd set-group noout HOST`.
        sync

  control:
    type: OS::MAAS::DeploymentGroup
    properties:
      machines: {get_attr: [rack, by_tag, control]}
      software_config_transport: POLL_TEMP_URL
      software_configs:
        - config: {get_resource: form_quorum}
          input_values: {own: "%address%", peers: "%peers%"}

  storage:
    type: OS::MAAS::DeploymentGroup
    properties:
      machines: {get_attr: [rack, by_tag, storage]}
      distro_series: {get_param: series}
      on_change: REDEPLOY
      release: {quick_erase: true, when: FINAL}
      before_release: {config: {get_resource: stop_osds}, timeout: 1800}
      software_config_transport: POLL_TEMP_URL
      software_configs:
        - config: {get_resource: start_osds}
          input_values:
            rack: "%rack%"
            monitors: {list_join: [",", {get_attr: [control, first_addresses]}]}

outputs:
  monitors: {value: {get_attr: [control, first_addresses]}}
  storage: {value: {get_attr: [storage, hostnames]}}
