heat_template_version: 2021-04-16

description: Machines in every zone. A change of series reinstalls three of them, and then waits.

parameters:
  count: {type: number, description: How many machines.}
  series:
    type: string
    description: The release of Ubuntu.
    constraints: [{allowed_values: [jammy, noble]}]

resources:
  servers:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: count}
      distro_series: {get_param: series}
      spread: ZONE
      on_change: REDEPLOY
      max_in_flight: 4
      rolling_update: {canary: 3}
