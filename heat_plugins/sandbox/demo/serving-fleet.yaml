heat_template_version: 2021-04-16

description: |
  Web servers that name themselves in each reply, and send a file as slowly as a client asks.
  Changing `series` reinstalls them, three at a time.

parameters:
  series: {type: string, default: jammy}
  count: {type: number, default: 12}
  pool: {type: string}
  drain: {type: number}

resources:
  web:
    type: OS::MAAS::DeploymentGroup
    properties:
      count: {get_param: count}
      distro_series: {get_param: series}
      on_change: REDEPLOY
      max_in_flight: 3
      ready_timeout: 900
      user_data:
        str_replace:
          params: {SERIES: {get_param: series}}
          template: |
            #!/bin/sh -e
            apt-get update && apt-get install -y nginx
            head -c 1048576 /dev/urandom >/var/www/html/download
            cat >/etc/nginx/sites-enabled/default <<'END'
            server {
                listen 80;
                root /var/www/html;
                add_header Served-By '%hostname% SERIES';
                location = /name { return 200 '%hostname% SERIES\n'; }
                location = /download { limit_rate $arg_rate; }
            }
            END
            service nginx restart
            curl --retry 10 --retry-connrefused -X PUT -d '' '%signal_url%'
      load_balancers:
        - {pool: {get_param: pool}, port: 80, draining_timeout: {get_param: drain}}
