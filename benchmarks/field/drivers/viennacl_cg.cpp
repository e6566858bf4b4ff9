// Solves Poisson's equation on a grid with ViennaCL's preconditioned conjugate gradients, and writes
// the solution. Argument: solves.
#define VIENNACL_WITH_OPENCL
#include <cstdio>
#include <map>
#include <string>
#include <vector>
#include <viennacl/compressed_matrix.hpp>
#include <viennacl/linalg/cg.hpp>
#include <viennacl/linalg/jacobi_precond.hpp>
#include <viennacl/vector.hpp>

#ifndef SIZE
#define SIZE 192
#endif

using Matrix = viennacl::compressed_matrix<float>;
constexpr unsigned EDGE = SIZE, POINTS = EDGE * EDGE, ITERATIONS = 100;

static std::vector<std::map<unsigned, float>> laplacian() {
    std::vector<std::map<unsigned, float>> rows(POINTS);
    for (unsigned point = 0; point < POINTS; point++) {
        rows[point][point] = 4;
        if (point % EDGE > 0) rows[point][point - 1] = rows[point - 1][point] = -1;
        if (point >= EDGE) rows[point][point - EDGE] = rows[point - EDGE][point] = -1;
    }
    return rows;
}

int main(int argc, char **argv) {
    if (argc != 2) return 2;
    Matrix matrix(POINTS, POINTS);
    viennacl::copy(laplacian(), matrix);
    std::vector<float> values(POINTS);
    for (unsigned point = 0; point < POINTS; point++) values[point] = 1 + point % 5;
    viennacl::vector<float> charge(POINTS), potential(POINTS);
    viennacl::copy(values, charge);

    viennacl::linalg::jacobi_precond<Matrix> jacobi(matrix, viennacl::linalg::jacobi_tag());
    for (int left = std::stoi(argv[1]); left > 0; left--)
        potential = viennacl::linalg::solve(matrix, charge, viennacl::linalg::cg_tag(0, ITERATIONS), jacobi);
    viennacl::copy(potential, values);
    std::fwrite(values.data(), sizeof(float), POINTS, stdout);
}
