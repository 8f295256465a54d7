# Optional. Makes templates for Heat's own Swift signal types use those of heat-plugins.
#
# Copy this file into Heat's environment_dir (/etc/heat/environment.d) on every engine host, and
# restart the engines. Existing stacks keep their URLs and data. Leave it in place while any stack
# made or updated since then exists: Heat's own types cannot read or delete our containers.
resource_registry:
  OS::Heat::SwiftSignal: OS::Swift::Signal
  OS::Heat::SwiftSignalHandle: OS::Swift::SignalHandle
