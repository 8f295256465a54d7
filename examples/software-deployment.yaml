heat_template_version: 2021-04-16

description: |
  Heat's own SoftwareDeployment on a MAAS machine. A DeployedServer stands for the machine, and
  the user data tells Heat's agent, which the image must have, where that server's work is.

resources:
  server:
    type: OS::Heat::DeployedServer
    properties:
      software_config_transport: POLL_TEMP_URL

  machine:
    type: OS::MAAS::Deployment
    properties:
      user_data:
        str_replace:
          params:
            URL: {get_attr: [server, os_collect_config, request, metadata_url]}
          template: |
            #!/bin/sh
            cat >/etc/os-collect-config.conf <<'END'
            [DEFAULT]
            command = os-refresh-config
            collectors = request
            [request]
            metadata_url = URL
            END
            [ ! -d /run/systemd/system ] || systemctl restart --no-block os-collect-config

  ask:
    type: OS::Heat::SoftwareConfig
    properties:
      group: script
      config: |
        #!/bin/sh
        hostname

  answer:
    type: OS::Heat::SoftwareDeployment
    depends_on: machine
    properties:
      server: {get_resource: server}
      config: {get_resource: ask}
      signal_transport: TEMP_URL_SIGNAL

outputs:
  hostname: {value: {get_attr: [answer, deploy_stdout]}}
