heat_template_version: 2021-04-16

description: >
  A Nova server with the newest image of a name, the smallest flavor that has enough memory, and a
  floating IP.

parameters:
  image_name:
    type: string
    description: Part of the image's name, such as ubuntu.
  ram:
    type: number
    default: 2048
    description: The least memory, in MiB.
  network:
    type: string
    default: private
    description: A network that is routed to an external one.

resources:
  server:
    type: OS::Nova::Compute
    properties:
      image_name: {get_param: image_name}
      flavor_ram: {get_param: ram}
      networks: [{network: {get_param: network}}]
      auto_floating_ip: true
      wait_for: 600
      user_data_format: RAW
      user_data: |
        #cloud-config
        package_update: true

outputs:
  private_ip:
    value: {get_attr: [server, private_ip]}
  public_ip:
    value: {get_attr: [server, public_ip]}
