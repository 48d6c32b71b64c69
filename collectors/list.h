#pragma once

#include <memory>

#include "collectors/reader.h"

namespace ibmedic {

std::shared_ptr<Reader> make_system_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_infiniband_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_driver_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_ipoib_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_extension_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_pci_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_kernel_log_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_azure_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_dapl_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_mad_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_verbs_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_rdma_netlink_reader(const std::shared_ptr<Host>& host);

std::shared_ptr<Reader> make_windows_system_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_windows_ports_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_windows_pci_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_windows_driver_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_windows_ipoib_reader(const std::shared_ptr<Host>& host);
std::shared_ptr<Reader> make_windows_services_reader(const std::shared_ptr<Host>& host);

}  // namespace ibmedic
