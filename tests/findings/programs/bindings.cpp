// Allocates through the C++ bindings, directly and inside a container.
#define CL_HPP_TARGET_OPENCL_VERSION 120
#define CL_HPP_MINIMUM_OPENCL_VERSION 120
#include <CL/opencl.hpp>

namespace sim {
struct Grid {
    std::vector<cl::Buffer> layers;

    void load(const cl::Context &context, int bytes) {
        layers.push_back(cl::Buffer(context, CL_MEM_READ_WRITE, bytes)); // direct
        layers.emplace_back(context, CL_MEM_READ_WRITE, bytes + 1); // contained
    }
};
}

sim::Grid *grid = new sim::Grid;

int main() {
    grid->load(cl::Context(CL_DEVICE_TYPE_ALL), 100);
}
