#!/bin/sh
# Process 1 of a guest, which takes half the CPU of systemd to boot. When it ends, the guest reboots.
trap exit HUP
# SIGRTMIN+4, which has systemd power off too.
trap 'service nginx stop; touch /halted; exit' 38

boot() {
    cloud-init init --local
    cloud-init init
    cloud-init modules --mode=config
    service nginx start
    cloud-init modules --mode=final
    if grep -qs '^metadata_url' /etc/os-collect-config.conf; then
        # Its default collectors include the link-local metadata address.
        os-collect-config request
    fi
}

boot &
while :; do
    sleep infinity &
    wait $!
done
