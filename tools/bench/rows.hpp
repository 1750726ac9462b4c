// The measurement of one row of a workload table.
#pragma once

#include "session.hpp"

namespace kiln::bench {

void measure(Session& session, const Copy& copy, Result& result);
void measure(Session& session, const Product& product, Result& result);

}  // namespace kiln::bench
