heat_template_version: 2021-04-16

description: |
  Web servers on bare metal behind a load balancer. Change `series` and update the stack: three at
  a time, each drains, leaves, is reinstalled, signals and joins again.

parameters:
  series:
    type: string
    description: The release of Ubuntu, such as jammy.
  count:
    type: number
    description: How many servers.
  pool:
    type: string
    description: An Octavia pool, by name or id.
  drain:
    type: number
    description: Seconds that a server gets to finish its connections.
    default: 60

resources:
  web:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: count}
      distro_series: {get_param: series}
      on_change: REDEPLOY
      max_in_flight: 3
      ready_timeout: 900
      user_data: |
        #!/bin/sh
        apt-get update && apt-get install -y nginx && curl --retry 10 --retry-connrefused -X PUT -d '' '%signal_url%'
      load_balancers:
        - pool: {get_param: pool}
          port: 80
          draining_timeout: {get_param: drain}

outputs:
  hostnames:
    value: {get_attr: [web, hostnames]}
  addresses:
    value: {get_attr: [web, first_addresses]}
