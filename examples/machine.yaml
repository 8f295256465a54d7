heat_template_version: 2021-04-16

description: |
  Enlists and commissions a server, mirrors its first two disks under LVM, and gives its boot
  interface a fixed address. The server is then Ready for any Deployment.

parameters:
  hostname:
    type: string
    default: db-01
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

resources:
  machine:
    type: OS::MAAS::Machine
    properties:
      hostname: {get_param: hostname}
      pxe_mac: {get_param: pxe_mac}
      power_parameters:
        power_address: {get_param: bmc_address}
        power_user: {get_param: bmc_user}
        power_pass: {get_param: bmc_password}
      tags: [database]
      commissioning:
        testing_scripts: [smartctl-validate]
      storage:
        boot_disk: sda
        partitions:
          # A server that boots with UEFI needs this one; it does no harm to others.
          - {name: efi, disk: sda, size: 512M, bootable: true}
          - {name: a, disk: sda, size: 90G}
          - {name: b, disk: sdb, size: 90G}
        raids:
          - {name: md0, level: 1, members: [a, b]}
        volume_groups:
          - name: vg0
            members: [md0]
            volumes: [{name: root, size: 40G}, {name: data}]
        filesystems:
          - {device: efi, type: fat32, mount: /boot/efi}
          - {device: root, type: ext4, mount: /}
          - {device: data, type: xfs, mount: /srv, options: noatime}

  link:
    type: OS::MAAS::InterfaceLink
    properties:
      machine: {get_resource: machine}
      interface: {get_param: pxe_mac}
      subnet: {get_param: subnet}
      mode: STATIC
      ip_address: {get_param: address}
      default_gateway: true
      # Commissioning leaves an automatic address on this interface.
      replace_existing: true

outputs:
  fqdn:
    value: {get_attr: [machine, fqdn]}
  address:
    value: {get_attr: [link, ip_address]}
  block_devices:
    value: {get_attr: [machine, block_devices]}
