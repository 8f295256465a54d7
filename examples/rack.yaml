heat_template_version: 2021-04-16
description: From the vendor's sheet to a deployed cluster. Up to four servers may be dead.

parameters:
  bmc_password: {type: string, hidden: true}

resources:
  rack:
    type: OS::MAAS::MachineGroup
    properties:
      inventory: {get_file: rack.csv}
      columns: {NIC1 MAC: pxe_mac, BMC IP: power_address}
      hostname: "%rack%-u%unit%"
      description: "Serial %serial%"
      tags: ["rack-%rack%"]
      power_parameters: {power_user: admin, power_pass: {get_param: bmc_password}}
      storage: {layout: lvm}
      min_count: 36
  cluster:
    type: OS::MAAS::DeploymentGroup
    properties:
      machines: {get_attr: [rack, system_ids]}
      distro_series: noble

outputs:
  addresses: {value: {get_attr: [cluster, first_addresses]}}
  failed: {value: {get_attr: [rack, failed]}}
