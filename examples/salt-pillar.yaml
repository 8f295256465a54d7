# Not a template: a pillar of salt-formula-maas that uses every key, of both ages.
#
#   heat-plugins import salt examples/salt-pillar.yaml > region.yaml
#
# The result creates on the simulator, whose rack controller is called rack. All secrets are dummies.
maas:
  region:
    # About the server itself, so these are skipped.
    enabled: true
    theme: plain
    bind: {host: 192.0.2.2, port: 5240}
    admin: {username: admin, password: dummy-admin-password, email: admin@example.com}
    database: {engine: postgresql, host: localhost, name: maas, password: dummy-database-password}
    user: admin
    token: "dummy:api:token"
    upstream_proxy: {address: 192.0.2.3, port: 3128, password: dummy-proxy-password}
    enable_iframe: false
    salt_master_ip: 192.0.2.4

    domain: maas

    fabrics:
      boot:
        name: fabric-0
        description: The first fabric
        vlans:
          0: {description: PXE, dhcp: true, primary_rack: rack}
      data:
        description: Storage and tenants
        class_type: 10g  # older formula
        vlans:
          0: {description: Storage, mtu: 9000, dhcp: false, primary_rack: rack}
          42: {name: tenants, description: Tenant traffic, mtu: 1500, dhcp: false}

    subnets:
      boot:
        cidr: 192.0.2.0/24
        fabric: fabric-0
        gateway_ip: 192.0.2.1
        ipranges:
          1: {start: 192.0.2.200, end: 192.0.2.250, type: dynamic}
      storage:
        name: storage
        cidr: 198.51.100.0/24
        fabric: data
        vlan: 42
        gateway_ip: 198.51.100.1
        ipranges:
          1:
            name: switches
            start: 198.51.100.2
            end: 198.51.100.9
            type: reserved
            comment: Switches
            subnet: storage
      lab:  # older formula
        cidr: 203.0.113.0/24
        fabric: data
        gateway_ip: 203.0.113.1
        iprange: {start: 203.0.113.100, end: 203.0.113.150, type: dynamic}

    dhcp_snippets:
      lab-boot-file:
        value: option bootfile-name "lab.efi";
        description: What the lab boots
        enabled: true
        subnet: lab

    devices:
      switch-1:
        mac: "52:54:00:aa:00:01"
        interface:
          subnet: cidr:203.0.113.0/24
          ip_address: 203.0.113.20
          mode: STATIC
          default_gateway: 203.0.113.1

    machines:
      web-1:  # older formula
        architecture: amd64/generic
        distro_series: jammy
        hwe_kernel: ga-22.04
        power_type: ipmi
        power_parameters:
          power_address: 203.0.113.31
          power_user: maas
          power_password: dummy-bmc-password
          power_driver: LAN_2_0
        interface:
          mac: 52:54:00:12:34:56
          mode: static
          ip: 192.0.2.31
          subnet: 192.0.2.0/24
          gateway: 192.0.2.1
        disk_layout:
          type: flat
          root_size: 40
          root_device: sda
          bootable_device: sda
      guest-1:
        pxe_interface_mac: "52:54:00:bb:00:01"
        power_parameters:
          power_type: virsh
          power_address: qemu+ssh://203.0.113.32/system
          power_id: guest-1
        interfaces:
          nic01: {mac: "52:54:00:bb:00:01", mode: dhcp, subnet: boot}
        disk_layout:
          type: lvm
          root_size: 60
          root_device: sda
          physical_device: sda
          volume_group: system
          volume_name: root
          volume_size: 30
      store-1:
        distro_series: noble
        pxe_interface_mac: ["52:54:00:cc:00:01", "52:54:00:cc:00:02"]
        power_parameters:
          power_type: ipmi
          power_address: 203.0.113.33
          power_user: maas
          power_pass: dummy-store-password
        interfaces:
          nic01:
            type: eth
            name: lan0
            mac: "52:54:00:cc:00:01"
            mode: STATIC
            subnet: storage
            ip: 198.51.100.33
            gateway: 198.51.100.1
            tags: fast, storage
            vlan: 5002
        disk_layout:
          type: custom
          bootable_device: sda
          disk:
            sda:
              type: physical
              partition_schema:
                part1: {size: 1G, type: ext4, mount: /boot}
                part2: {size: 40G}
                part3: {size: 20G}
            sdb:
              type: physical
              partition_schema:
                part1: {size: 40G}
                part2: {size: 20G}
            md0:
              type: raid
              level: 1
              partitions: [sda-part2, sdb-part1]
              partition_schema:
                part1: {size: 30G, type: ext4, mount: /}
            md1:
              type: raid
              level: 0
              partitions: [sda-part3, sdb-part2]
            data:
              type: lvm
              devices: [md1]
              volume:
                logs: {size: 10G, type: xfs, mount: /var/log}

    maas_config:
      maas_name: example
      upstream_dns: 192.0.2.53
      ntp_external_only: true
      dnssec_validation: "no"
      active_discovery_interval: 600

    sshprefs:
      - ssh-ed25519 AAAAC3NzaC1lZDI1NTE5AAAAIAABAgMEBQYHCAkKCwwNDg8QERITFBUWFxgZGhscHR4f ops@example.com

    commissioning_scripts:
      60-disks: salt-pillar-script.sh

    package_repositories:
      tools:
        url: http://packages.example.com/tools
        distributions: [noble]
        components: [main]
        arches: amd64
        key: |
          -----BEGIN PGP PUBLIC KEY BLOCK-----

          ZHVtbXk=
          -----END PGP PUBLIC KEY BLOCK-----
        enabled: true
        disabled_pockets: [backports]

    boot_sources:
      mirror:
        url: http://mirror.example.com/ephemeral-v3/stable/
        keyring_file: /usr/share/keyrings/ubuntu-cloudimage-keyring.gpg
      own:
        url: http://mirror.example.com/own/
        keyring_data: ZHVtbXk=
    boot_sources_delete_all_others: true
    boot_sources_selections:
      jammy:
        url: http://mirror.example.com/ephemeral-v3/stable/
        os: ubuntu
        release: jammy
        arches: amd64
        subarches: '"*"'
        labels: '"*"'

    boot_resources:
      custom/appliance:
        title: Appliance
        architecture: amd64/generic
        filetype: tgz
        content: /srv/images/appliance.tar.gz
