heat_template_version: 2021-04-16

description: |
  Bare-metal machines and a Nova server behind one load balancer. Each installs nginx and reports
  to one signal handle, and none joins the pool before it serves.

    heat-plugins stack present web -t hybrid.yaml --parameter pool=POOL \
      --parameter machines=2 --parameter image_name=ubuntu-24.04

parameters:
  pool:
    type: string
    description: An Octavia pool, by name or id, whose balancer can reach both kinds of server.
  machines:
    type: number
    description: How many bare-metal machines.
  image_name:
    type: string
    description: Part of the name of the Nova server's image, such as ubuntu-24.04.
  network:
    type: string
    default: private
    description: The Nova server's network, which must be routed to an external one.

resources:
  handle:
    type: OS::Swift::SignalHandle

  metal:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: machines}
      distro_series: noble
      user_data:
        str_replace:
          # The machine's own URL lets it join the pool without waiting for the others.
          template: |
            #!/bin/sh
            if apt-get update && apt-get install -y nginx; then
              SIGNAL --data-binary '{"id": "%hostname%", "data": "serving"}'
              curl --retry 10 --retry-connrefused -X PUT '%signal_url%' --data-binary '{"status": "SUCCESS"}'
            else
              curl --retry 10 --retry-connrefused -X PUT '%signal_url%' --data-binary '{"status": "FAILURE", "reason": "no nginx"}'
            fi
          params:
            SIGNAL: {get_attr: [handle, curl_cli]}
      ready_timeout: 900
      load_balancers:
        - {pool: {get_param: pool}, port: 80, weight: 4}

  cloud:
    type: OS::Nova::Compute
    properties:
      image_name: {get_param: image_name}
      flavor_ram: 2048
      networks: [{network: {get_param: network}}]
      auto_floating_ip: true
      user_data_format: RAW
      user_data:
        str_replace:
          template: |
            #!/bin/sh
            if apt-get update && apt-get install -y nginx; then
              SIGNAL --data-binary '{"id": "cloud", "data": "serving"}'
            else
              SIGNAL --data-binary '{"id": "cloud", "status": "FAILURE", "reason": "no nginx"}'
            fi
          params:
            SIGNAL: {get_attr: [handle, curl_cli]}

  serving:
    type: OS::Swift::Signal
    depends_on: [metal, cloud]
    properties:
      handle: {get_resource: handle}
      count:
        yaql: {expression: $.data + 1, data: {get_param: machines}}
      timeout: 900

  cloud_node:
    type: OS::Octavia::LBNode
    depends_on: serving
    properties:
      pool: {get_param: pool}
      address: {get_attr: [cloud, public_ip]}
      port: 80

outputs:
  metal_addresses:
    value: {get_attr: [metal, first_addresses]}
  cloud_address:
    value: {get_attr: [cloud, public_ip]}
  reports:
    description: JSON text that maps each server's name to what it reported.
    value: {get_attr: [serving, data]}
