heat_template_version: 2021-04-16

description: |
  Takes a server from enlistment to a load balancer. MAAS commissions it, gives it a fixed address
  and installs Ubuntu; the server installs nginx and signals; only then does it join the pool.
  Deleting the stack undoes each step, last first.

parameters:
  hostname:
    type: string
    default: web-01
  pxe_mac:
    type: string
    description: MAC address of the interface that the server boots from.
  bmc_address:
    type: string
    description: Address of the server's IPMI controller.
  bmc_user:
    type: string
    default: admin
  bmc_password:
    type: string
    hidden: true
  subnet:
    type: string
    description: A subnet in MAAS, by CIDR, name or id.
  address:
    type: string
    description: The server's address on that subnet.
  pool:
    type: string
    description: An Octavia pool, by name or id.

resources:
  machine:
    type: OS::MAAS::Machine
    properties:
      hostname: {get_param: hostname}
      pxe_mac: {get_param: pxe_mac}
      power_type: ipmi
      power_parameters:
        power_address: {get_param: bmc_address}
        power_user: {get_param: bmc_user}
        power_pass: {get_param: bmc_password}

  link:
    type: OS::MAAS::InterfaceLink
    properties:
      machine: {get_resource: machine}
      interface: {get_param: pxe_mac}
      subnet: {get_param: subnet}
      mode: STATIC
      ip_address: {get_param: address}
      # Commissioning leaves an automatic address on this interface.
      replace_existing: true

  handle:
    type: OS::Swift::SignalHandle

  deployment:
    type: OS::MAAS::Deployment
    depends_on: link
    properties:
      machine: {get_resource: machine}
      distro_series: noble
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            if apt-get update && apt-get install -y nginx; then
              SIGNAL --data-binary '{"id": "nginx", "data": "serving"}'
            else
              SIGNAL --data-binary '{"status": "FAILURE", "reason": "nginx did not install"}'
            fi
          params:
            SIGNAL: {get_attr: [handle, curl_cli]}

  serving:
    type: OS::Swift::Signal
    depends_on: deployment
    properties:
      handle: {get_resource: handle}
      timeout: 900

  node:
    type: OS::Octavia::LBNode
    depends_on: serving
    properties:
      pool: {get_param: pool}
      address: {get_attr: [deployment, first_address]}
      port: 80

outputs:
  system_id:
    description: The machine's id in MAAS.
    value: {get_resource: machine}
  fqdn:
    value: {get_attr: [deployment, fqdn]}
  address:
    value: {get_attr: [deployment, first_address]}
  signal:
    description: What the server reported.
    value: {get_attr: [serving, data]}
  member:
    description: The server's id in the pool.
    value: {get_resource: node}
