heat_template_version: "2021-04-16"

description: Imported from a Terraform state

parameters:
  db_server_power_pass:
    type: string
    description: The power_pass of maas_machine.db_server. Without it MAAS keeps the one that it has.
    default: ""
    hidden: true
  db_server_power_user:
    type: string
    description: The power_user of maas_machine.db_server. Without it MAAS keeps the one that it has.
    default: ""
    hidden: true
  web_user_data:
    type: string
    description: The user_data of maas_instance.web. Without it the resource is left out.
    default: ""
    hidden: true
  web_vars:
    type: json
    description: The vars of maas_instance.web. Without it the resource is left out.
    default: {}
    hidden: true

conditions:
  has_db_server_power_pass: {not: {equals: [{get_param: db_server_power_pass}, ""]}}
  has_db_server_power_user: {not: {equals: [{get_param: db_server_power_user}, ""]}}
  has_web_user_data: {not: {equals: [{get_param: web_user_data}, ""]}}
  has_web_vars: {not: {equals: [{get_param: web_vars}, {}]}}

resources:
  storage:
    type: OS::MAAS::Subnet
    properties:
      cidr: 198.51.100.0/24
      name: storage
      gateway_ip: 198.51.100.1
      rdns_mode: 2
      allow_dns: true
      allow_proxy: true
      if_exists: ADOPT

  db_server:
    type: OS::MAAS::Machine
    properties:
      hostname: db-01
      domain: maas
      architecture: amd64/generic
      pxe_mac: "52:54:00:0d:b0:01"
      power_type: ipmi
      power_parameters:
        power_address: 203.0.113.21
        power_pass: {if: [has_db_server_power_pass, {get_param: db_server_power_pass}, null]}
        power_user: {if: [has_db_server_power_user, {get_param: db_server_power_user}, null]}
      zone: default
      pool: default
      if_exists: ADOPT

  # maas_instance.db: db-01
  db:
    type: OS::MAAS::Deployment
    properties:
      machine: {get_resource: db_server}
      distro_series: noble
      deployed_only: true
      if_exists: ADOPT

  # maas_instance.web: web-01, web-02
  web:
    type: OS::MAAS::DeploymentGroup
    condition: {and: [has_web_user_data, has_web_vars]}
    deletion_policy: Retain
    properties:
      distro_series: noble
      interfaces:
        - name: eth1
          links:
            - subnet: {get_resource: storage}
              mode: STATIC
              ip_address: "%ip_1%"
      user_data: {get_param: web_user_data}
      machines:
        - machine: w4xa8e
          vars:
            ip_1: 198.51.100.11
            value_2: {get_param: [web_vars, w4xa8e, value_2]}
        - machine: p6nc3f
          vars:
            ip_1: 198.51.100.12
            value_2: {get_param: [web_vars, p6nc3f, value_2]}
      deployed_only: true
      if_exists: ADOPT
