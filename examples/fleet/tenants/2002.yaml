tenants:
  "2002":
    name: Farmácia Boa Vista (cliente 2002)
    extends: [retail]
    params:
      cnpj: 05222333000144
      erp_host: 10.2.0.5
      email_domain: boavista.example
      stores: [01, 02]
