heat_template_version: 2021-04-16

description: |
  Bare metal that scales on demand. `openstack stack resource signal STACK grow` adds a machine,
  and `... shrink` gives one back; an alarm can call the policies' URLs instead.

parameters:
  tags:
    type: comma_delimited_list
    description: Tags that a machine must have in MAAS.
    default: []

resources:
  workers:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: 1
      scaling: {min_size: 1, max_size: 10}
      constraints:
        tags: {get_param: tags}
      distro_series: noble
      attempts: 2

  grow:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: 1

  shrink:
    type: OS::Heat::ScalingPolicy
    properties:
      auto_scaling_group_id: {get_resource: workers}
      adjustment_type: change_in_capacity
      scaling_adjustment: -1

outputs:
  addresses:
    value: {get_attr: [workers, first_addresses]}
  grow_url:
    value: {get_attr: [grow, signal_url]}
  shrink_url:
    value: {get_attr: [shrink, signal_url]}
