#!/bin/sh
# Runs in a guest's directory and new namespaces: mounts its root, and becomes its init.
# Under systemd, it is given a control group, and the Python packages and the source of the sandbox.
set -eu

if [ $# != 0 ] && [ "${in_group:-}" = "" ]; then
    echo 0 >"$1/cgroup.procs"
    in_group=yes exec unshare --cgroup sh "$0" "$@"
fi

mount -t overlay -o lowerdir=image,upperdir=disk,workdir=work overlay root
cd root
mount -t proc proc proc
mount --bind -o ro proc/sys proc/sys
mount -t sysfs -o ro sysfs sys
mount -t tmpfs -o mode=755 tmpfs run
mount -t tmpfs -o mode=755 tmpfs dev
# The kernel has one id for the machine's own boot, and a guest needs one for each of its own.
cat proc/sys/kernel/random/uuid >run/boot_id
mount --bind -o ro run/boot_id proc/sys/kernel/random/boot_id
if [ $# != 0 ]; then
    mount -t cgroup2 cgroup2 sys/fs/cgroup
    mkdir -p opt/heat/packages opt/heat/source/heat_plugins
    mount --bind -o ro "$2" opt/heat/packages
    mount --bind -o ro "$3" opt/heat/source/heat_plugins
fi
for device in null zero full random urandom tty; do
    touch "dev/$device"
    mount --bind "/dev/$device" "dev/$device"
done
mkdir -m 1777 dev/shm run/lock
ln -s /proc/self/fd dev/fd
ln -s fd/0 dev/stdin
ln -s fd/1 dev/stdout
ln -s fd/2 dev/stderr

pivot_root . mnt
umount --lazy /mnt
# A signal that the sandbox's starter ignores, as nohup does, would stay ignored, and a reboot is a
# signal. The capabilities that are dropped would act on the machine itself.
exec env --default-signal \
    setpriv --bounding-set=-sys_module,-sys_time,-sys_rawio,-sys_boot,-mknod /sbin/init
