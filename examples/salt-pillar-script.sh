#!/bin/sh
# A commissioning script for salt-pillar.yaml: record the disks.
lsblk --output NAME,SIZE,MODEL
