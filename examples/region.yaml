heat_template_version: 2021-04-16

description: |
  From a MAAS that can only boot machines to a deployed server with a bond and a tagged VLAN:
  settings, DNS, a network, an image, and the machine itself. Nothing needs depends_on. Deleting
  the stack leaves MAAS as it was.

parameters:
  hostname:
    type: string
    default: db-01
  pxe_mac:
    type: string
    description: MAC address of the interface that the server boots from.
  second_nic:
    type: string
    description: The bond's other member, by name or MAC address.
    default: eth1
  bmc_address:
    type: string
    description: Address of the server's IPMI controller.
  bmc_user:
    type: string
    default: admin
  bmc_password:
    type: string
    hidden: true
  boot_fabric:
    type: string
    description: The fabric whose untagged VLAN the server boots from.
    default: fabric-0
  boot_subnet:
    type: string
    description: The subnet on that VLAN.
    default: 192.0.2.0/24
  name_servers:
    type: comma_delimited_list
    default: 192.0.2.53
  release:
    type: string
    default: jammy

resources:
  upstream_dns:
    type: OS::MAAS::Config
    properties:
      name: upstream_dns
      value: {get_param: name_servers}

  domain:
    type: OS::MAAS::Domain
    properties: {name: lab.example.com, ttl: 300}

  zone:
    type: OS::MAAS::Zone
    properties: {name: hall-a, description: "Hall A, racks 1 to 8"}

  pool:
    type: OS::MAAS::ResourcePool
    properties: {name: databases}

  console:
    type: OS::MAAS::Tag
    properties: {name: serial-console, kernel_opts: "console=ttyS0,115200"}

  image:
    type: OS::MAAS::BootSourceSelection
    properties:
      release: {get_param: release}
      arches: [amd64]
      wait_for_import: true
      # Use the selection if MAAS has it already; make it otherwise.
      if_exists: ADOPT

  boot_vlan:
    type: OS::MAAS::VLAN
    properties:
      fabric: {get_param: boot_fabric}
      vid: 0
      # The untagged VLAN always exists, so this edits it until the stack is deleted.
      mtu: 9000

  space:
    type: OS::MAAS::Space
    properties: {name: storage}

  storage_vlan:
    type: OS::MAAS::VLAN
    properties:
      fabric: {get_param: boot_fabric}
      vid: 42
      name: storage
      mtu: 9000
      space: {get_resource: space}

  storage_subnet:
    type: OS::MAAS::Subnet
    properties:
      cidr: 198.51.100.0/24
      vlan: {get_resource: storage_vlan}
      gateway_ip: 198.51.100.1
      dns_servers: {get_param: name_servers}

  leases:
    type: OS::MAAS::IPRange
    properties: {type: dynamic, start_ip: 198.51.100.200, end_ip: 198.51.100.250}

  dhcp:
    type: OS::MAAS::VLANDHCP
    properties:
      vlan: {get_resource: storage_vlan}
      # With a rack controller on this VLAN, give primary_rack instead.
      relay_vlan: {get_resource: boot_vlan}

  machine:
    type: OS::MAAS::Machine
    properties:
      hostname: {get_param: hostname}
      domain: {get_resource: domain}
      zone: {get_resource: zone}
      pool: {get_resource: pool}
      tags: [{get_resource: console}]
      pxe_mac: {get_param: pxe_mac}
      power_type: ipmi
      power_parameters:
        power_address: {get_param: bmc_address}
        power_user: {get_param: bmc_user}
        power_pass: {get_param: bmc_password}

  bond:
    type: OS::MAAS::Interface
    properties:
      machine: {get_resource: machine}
      type: bond
      name: bond0
      parents: [{get_param: pxe_mac}, {get_param: second_nic}]
      bond_mode: 802.3ad
      mtu: 9000

  tagged:
    type: OS::MAAS::Interface
    properties:
      machine: {get_resource: machine}
      type: vlan
      parent: {get_resource: bond}
      vlan: {get_resource: storage_vlan}

  boot_link:
    type: OS::MAAS::InterfaceLink
    properties:
      machine: {get_resource: machine}
      interface: {get_resource: bond}
      subnet: {get_param: boot_subnet}
      default_gateway: true

  storage_link:
    type: OS::MAAS::InterfaceLink
    properties:
      machine: {get_resource: machine}
      interface: {get_resource: tagged}
      subnet: {get_resource: storage_subnet}
      mode: STATIC
      ip_address: 198.51.100.10

  server:
    type: OS::MAAS::Deployment
    properties:
      machine: {get_resource: machine}
      distro_series: {get_param: release}

  alias:
    type: OS::MAAS::DNSRecord
    properties:
      name: db
      domain: {get_resource: domain}
      rrtype: CNAME
      rrdata: {get_attr: [server, hostname]}

outputs:
  name:
    value: {get_attr: [alias, fqdn]}
  addresses:
    value: {get_attr: [server, ip_addresses]}
