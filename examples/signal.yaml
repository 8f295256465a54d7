heat_template_version: 2021-04-16

description: |
  Waits for signals from any number of senders. While the stack is in progress, run this once
  for each, with the command that the first line prints:

    openstack stack resource show STACK handle --with-attr curl_cli -f json -c attributes
    curl -i -X PUT --retry 10 ... '...' --data-binary '{"id": "node-1", "data": "ready"}'

parameters:
  count:
    type: number
    default: 2
    description: How many senders must report success.
  timeout:
    type: number
    default: 600
    description: Seconds to wait for them.

resources:
  handle:
    type: OS::Swift::SignalHandle
    properties:
      expires_in: 86400

  wait:
    type: OS::Swift::Signal
    properties:
      handle: {get_resource: handle}
      count: {get_param: count}
      timeout: {get_param: timeout}

outputs:
  data:
    description: JSON text that maps each sender's id to its data.
    value: {get_attr: [wait, data]}
  signals:
    description: Each signal with its id, status, reason and data.
    value: {get_attr: [wait, signals]}
