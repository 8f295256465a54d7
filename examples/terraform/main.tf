# What Terraform manages before the move. terraform.tfstate is a state for it, and template.yaml is
# what this writes:
#
#   heat-plugins import terraform terraform.tfstate > template.yaml
#
# docs/migrating.md has the remaining steps.

terraform {
  required_providers {
    maas = { source = "canonical/maas" }
  }
}

variable "bmc_password" {
  type      = string
  sensitive = true
}

resource "maas_subnet" "storage" {
  cidr       = "198.51.100.0/24"
  name       = "storage"
  gateway_ip = "198.51.100.1"
}

resource "maas_machine" "db_server" {
  hostname        = "db-01"
  pxe_mac_address = "52:54:00:0d:b0:01"
  power_type      = "ipmi"
  power_parameters = jsonencode({
    power_address = "203.0.113.21"
    power_user    = "operator"
    power_pass    = var.bmc_password
  })
}

resource "maas_instance" "db" {
  allocate_params {
    system_id = maas_machine.db_server.id
  }
  deploy_params {
    distro_series = "noble"
  }
}

resource "maas_instance" "web" {
  count = 2
  allocate_params {
    tags = ["web"]
  }
  deploy_params {
    distro_series = "noble"
    user_data     = base64encode("#cloud-config\nfqdn: www${count.index}.example.com\npackages: [nginx]\n")
  }
  network_interfaces {
    name        = "eth1"
    subnet_cidr = maas_subnet.storage.cidr
    ip_address  = cidrhost(maas_subnet.storage.cidr, 11 + count.index)
  }
}
