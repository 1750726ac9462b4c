// Running a test case on every device. KILN_TEST_DEVICES=cpu,interpreter narrows the list.
//
//   TEST_CASE("zeros are zero") {
//     const Client client = each_device();
//     CHECK(client.zeros(DType::i32, {1}).read<i32>() == std::vector{0});
//   }
#pragma once

#include <catch2/catch_test_macros.hpp>
#include <filesystem>
#include <source_location>

#include "kiln/runtime/client.hpp"

namespace kiln::test {

/// Reruns the test case for each backend, and skips the runs whose device is absent, with the reason. Clients are
/// shared by all tests, and a failure names the device.
Client each_device(std::source_location where = std::source_location::current());

/// Skips the test if the device is absent, or KILN_TEST_DEVICES leaves it out.
Client device_or_skip(const std::string& name);

/// Shown with every failure in the rest of this run of the test case.
void label_failures(const std::string& label);

/// A new, empty folder that goes when the program ends. The disk cache of the tests is in another such folder.
std::filesystem::path temporary_folder();

}  // namespace kiln::test
