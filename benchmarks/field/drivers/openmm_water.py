"""A cube of water under PME, on OpenMM's OpenCL platform. Argument: steps."""

import hashlib
import sys

import openmm
from openmm import app

EDGE_NM = 2


def water_cube(edge_nm: float) -> openmm.Context:
    force_field = app.ForceField("tip3p.xml")
    cube = app.Modeller(app.Topology(), [])
    cube.addSolvent(force_field, boxSize=openmm.Vec3(1, 1, 1) * edge_nm)
    system = force_field.createSystem(cube.topology, app.PME, 0.9, constraints=app.HBonds)
    integrator = openmm.LangevinMiddleIntegrator(300, 1, 0.001)
    integrator.setRandomNumberSeed(1)
    platform = openmm.Platform.getPlatformByName("OpenCL")
    context = openmm.Context(system, integrator, platform, {"OpenCLPlatformIndex": "0", "DeviceIndex": "0"})
    context.setPositions(cube.positions)
    return context


def main() -> None:
    context = water_cube(EDGE_NM)
    context.getIntegrator().step(int(sys.argv[1]))
    positions = context.getState(getPositions=True).getPositions(asNumpy=True)
    print(hashlib.sha256(positions.value_in_unit(openmm.unit.nanometer)).hexdigest())


if __name__ == "__main__":
    main()
