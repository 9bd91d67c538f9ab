// Runs the reference AT Protocol server and an in-memory PLC directory.
// The server reads its own settings from PDS_* variables.
import { createRequire } from 'node:module'
import { pathToFileURL } from 'node:url'

const { resolve } = createRequire(`${process.env.APP_DIR}/`)
const load = (name) => import(pathToFileURL(resolve(name)))
const { PDS } = await load('@atproto/pds')
const { PlcServer, Database } = await load('@did-plc/server')

// Neither server has a setting for its interface.
function onLoopback(server) {
  const listen = server.app.listen.bind(server.app)
  server.app.listen = (port) => listen(port, '127.0.0.1')
  return server
}

const plcPort = Number(new URL(process.env.PDS_DID_PLC_URL).port)
await onLoopback(PlcServer.create({ db: Database.mock(), port: plcPort })).start()
await onLoopback(await PDS.fromEnv()).start()
