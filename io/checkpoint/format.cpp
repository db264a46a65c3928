#include "io/checkpoint/format.hpp"

#include <xxhash.h>

#include <cerrno>
#include <system_error>

namespace echelon {

std::string result_path(std::size_t step) { return fmt::format("/steps/{}/result", step); }

std::vector<hdf5::Skeleton::Attribute> attributes_of(const CheckpointHeader& header) {
  std::vector<hdf5::Skeleton::Attribute> attributes{
      {"format_version", checkpoint_format_version},
      {"checkpoint_series", header.series.problem},
      {"later_files", header.series.later_files},
      {"steps", std::ssize(header.steps)},
      {"repeat", header.repeat},
      {"iteration", header.iteration},
      {"reproducible", std::int64_t{header.reproducible}},
      {"case", header.resolved_case},
      {"echelon_version", header.echelon_version}};
  for (std::size_t k = 0; k < header.steps.size(); ++k) {
    const StepRecord& step = header.steps[k];
    attributes.push_back({fmt::format("fingerprint_{}", k), to_text(step.fingerprint)});
    if (!step.report.empty()) attributes.push_back({fmt::format("report_{}", k), step.report});
    if (step.result.columns == 0) continue;
    attributes.push_back({fmt::format("result_rows_{}", k), step.result.rows});
    attributes.push_back({fmt::format("result_columns_{}", k), step.result.columns});
    attributes.push_back({fmt::format("result_complex_{}", k), std::int64_t{step.result.complex}});
  }
  return attributes;
}

std::uint64_t checksum_of_pages(std::int64_t offset, std::span<const std::byte> pages) {
  std::uint64_t sum = 0;
  for (std::int64_t done = 0; done < std::ssize(pages); done += page_bytes) {
    sum += XXH3_64bits_withSeed(pages.data() + done, page_bytes, (offset + done) / page_bytes);
  }
  return sum;
}

void read_exactly(const Descriptor& file, std::int64_t offset, std::span<std::byte> bytes) {
  while (!bytes.empty()) {
    const ssize_t count = ::pread(file.number(), bytes.data(), bytes.size(), offset);
    if (count < 0 && errno == EINTR) continue;
    if (count < 0)
      throw machine_error("cannot read it: {}", std::generic_category().message(errno));
    if (count == 0) throw machine_error("cannot read it: it ends before its stated length");
    bytes = bytes.subspan(count);
    offset += count;
  }
}

}  // namespace echelon
