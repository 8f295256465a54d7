heat_template_version: 2021-04-16

description: >
  Two servers in an existing Rackspace load balancer. The standby serves only while the other is
  down, and each finishes its open connections before it is removed.

parameters:
  load_balancer:
    type: string
    description: The number of a load balancer that has a health monitor.
  address: {type: string, default: 192.0.2.10}
  standby_address: {type: string, default: 192.0.2.11}
  condition:
    type: string
    default: ENABLED
    description: Update to DRAINING or DISABLED to take the first server out for maintenance.
  draining_timeout: {type: number, default: 30}

resources:
  web:
    type: Rackspace::Cloud::LBNode
    properties:
      load_balancer: {get_param: load_balancer}
      address: {get_param: address}
      port: 8080
      weight: 10
      condition: {get_param: condition}
      draining_timeout: {get_param: draining_timeout}

  standby:
    depends_on: web  # Rackspace takes a secondary node only beside a primary one.
    type: Rackspace::Cloud::LBNode
    properties:
      load_balancer: {get_param: load_balancer}
      address: {get_param: standby_address}
      port: 8080
      type: SECONDARY
      draining_timeout: {get_param: draining_timeout}

outputs:
  condition:
    value: {get_attr: [web, condition]}
  health:
    value: {get_attr: [web, status]}
